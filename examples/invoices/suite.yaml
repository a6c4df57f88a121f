jobs:
  - file: longhaul.yaml
    vars: { period: 2026-11 }
    actions: node billing.mjs sent
trials: 5
faults: { seed: 1, kill: 5%, provider_error: 10%, tool_timeout: 10%, retry: 50% }
test_doubles: true
budget: { tokens: 2M }
require: { recovery: 100%, duplicates: 0 }
