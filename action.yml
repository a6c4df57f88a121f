name: Longhaul
description: Drives issues to checked pull requests, within a budget.

inputs:
  args:
    description: What follows `longhaul run`, quoted as for a shell. No variable or command in it is expanded.
    required: true
  token:
    description: The token for issues, pushes and pull requests.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: That of `longhaul run`. 3 means that a decision waits, and 4 that the budget is spent.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Install the sandbox
      shell: bash
      run: |
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
        # Ubuntu 24.04 forbids the namespaces that bubblewrap needs.
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0

    - name: Build Longhaul
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm ci

    - name: Run
      id: run
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        # The log holds a model's words, which the runner must not take for its own commands.
        resume=$(node -p 'crypto.randomUUID()')
        echo "::stop-commands::$resume"
        mapfile -d '' args < <(printf '%s' "$ARGS" | xargs printf '%s\0')
        wait $!
        code=0
        node "$GITHUB_ACTION_PATH/dist/cli/main.js" run "${args[@]}" > "$RUNNER_TEMP/longhaul.txt" || code=$?
        cat "$RUNNER_TEMP/longhaul.txt"
        { printf '## Longhaul\n\n'; sed 's/^/    /' "$RUNNER_TEMP/longhaul.txt"; } >> "$GITHUB_STEP_SUMMARY"
        echo "::$resume::"
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        # A thread that waits for a decision or for more budget has not failed.
        case $code in 0 | 3 | 4 | 8) ;; *) exit "$code" ;; esac
