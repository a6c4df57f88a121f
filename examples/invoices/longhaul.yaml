goal: Invoice every customer for {period}, from usage.csv. A customer gets one invoice, for all their rows of that month.

workspace:
  path: books # the server and its ledger stay outside, where the model cannot reach them
  protect: [usage.csv]

mcp:
  billing:
    command: [node, billing.mjs]
    tools:
      save_draft:
        pass_key_as: key
        undo: { tool: void_draft, args: { customer: "{customer}", month: "{month}" } }
      send_invoice:
        key: "invoice:{customer}:{month}" # holds across threads, so running the job again sends nothing
        pass_key_as: key
        reconcile: { tool: find_invoice, args: { customer: "{customer}", month: "{month}" } }
      check_drafts: { effect: read }
      check_sent: { effect: read }

milestones:
  - id: draft
    title: Save a draft for each customer
    tools: [shell, billing__save_draft] # nothing can be sent until the drafts are right
    checks: [{ call: billing__check_drafts, with: { month: "{period}" }, matches: '"balanced":true' }]
  - id: send
    title: Send the drafts
    instructions: Ask for all of them in one reply, so that the owner approves them together.
    tools: [billing__send_invoice]
    checks: [{ call: billing__check_sent, with: { month: "{period}" }, matches: '"balanced":true' }]

budget: { steps: 50, tokens: 1M, time: 30m }
