# The owner writes the milestone. The check does not give the answer away.
goal: Read settings.ini, and write the port number that it names, and nothing else, to port.txt.
workspace: { path: milestone, protect: [settings.ini] }
models:
  default:
    context_window: 8192
    max_output_tokens: 500
    # Allowed a batch, a small model writes its answer in the same reply that reads the question.
    extra_body: { parallel_tool_calls: false, temperature: 0 }
done_when:
  - &port { run: 'grep -qx "port = $(cat port.txt)" settings.ini' }
milestones:
  - { id: port, title: Write port.txt, checks: [*port] }
budget: { steps: 12, time: 15m, attempts: 2, replans: 1 }
