# The model writes the plan too. The check does not give the answer away.
goal: Read settings.ini, and write the port number that it names, and nothing else, to port.txt.
workspace: { path: planned, protect: [settings.ini] }
models:
  default:
    context_window: 8192
    max_output_tokens: 500
    # Allowed a batch, a small model writes its answer in the same reply that reads the question.
    extra_body: { parallel_tool_calls: false, temperature: 0 }
done_when:
  - { run: 'grep -qx "port = $(cat port.txt)" settings.ini' }
budget: { steps: 12, time: 15m, attempts: 2, replans: 1 }
