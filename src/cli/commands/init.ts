import { existsSync } from "node:fs";
import { cp, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, messageOf, UsageError } from "../../base/errors.js";
import { packageFile } from "../../base/package.js";
import { shellWord } from "../../base/text.js";
import { type JsonOption, print } from "../output.js";

const TEMPLATE = `# A Longhaul job. Only "goal" is required. Paths are relative to this file.

goal: Make the failing tests pass, without changing the tests.

workspace:
  path: .
  # The model may not change, delete or add to these. Left out, the planner proposes a list.
  protect: ["test/**", "package.json"]

# The job is complete when these pass, and only then.
done_when:
  - run: npm test

# setup: npm ci                 # run once before the work, with the network on
# invariants:                   # must pass after every milestone
#   - run: npm run lint

# milestones:                   # left out, the planner writes them
#   - id: parser
#     title: Fix the parser
#     checks: [{ run: npm test -- parser }]
#     approve: true             # wait for you once its checks pass

# models:                       # left out: --model or LONGHAUL_MODEL. See docs/models.md
#   default: { model: claude-sonnet-5-5, reasoning: high }
#   summarizer: { model: my-local-model, base_url: "http://localhost:8080/v1", context_window: 32k }

# tools:
#   shell: { timeout: 10m, network: false, sandbox: auto, env: [CI] }

# mcp:                          # outside tools: see docs/actions.md
#   billing:
#     command: [node, billing.js]
#     tools: { send_invoice: { effect: irreversible, key: "invoice:{customer}" } }

# notify: { run: ./ping.sh }    # gets the status as JSON at each stop

approve: [plan]                 # also "milestones", or [] for none

budget:
  steps: 300
  tokens: 10M
  time: 2h
  # cost: 5                     # needs a known price: see "longhaul doctor"
`;

const EXAMPLES = ["migrate", "test-runner", "shrink", "review", "novel", "invoices"];

async function copyExample(name: string, folder: string, flags: JsonOption): Promise<void> {
  if (!EXAMPLES.includes(name))
    throw new UsageError(`There is no template "${name}". There are: ${EXAMPLES.join(", ")}.`);
  if (existsSync(folder) && (await readdir(folder).catch(() => [folder])).length > 0) {
    throw new UsageError(`${folder} already exists, and was left alone. Name a new or an empty folder.`);
  }
  await cp(packageFile(`examples/${name}`), folder, { recursive: true });
  print(
    flags,
    { file: join(folder, "longhaul.yaml") },
    `Wrote ${folder}.\nNext: read ${shellWord(join(folder, "README.md"))}`,
  );
}

export async function init(given: string | undefined, flags: JsonOption & { template?: string }): Promise<void> {
  const template = flags.template?.toLowerCase();
  if (template !== undefined) return copyExample(template, given ?? template, flags);
  const file = given ?? "longhaul.yaml";
  await writeFile(file, TEMPLATE, { flag: "wx" }).catch((error) => {
    throw new UsageError(codeOf(error) === "EEXIST" ? `${file} already exists, and was left alone.` : messageOf(error));
  });
  const name = shellWord(file);
  print(
    flags,
    { file },
    `Wrote ${file}. Edit its goal and checks.\nNext: longhaul doctor ${name} && longhaul run ${name}\n  or: longhaul init --template ${EXAMPLES.join("|")}`,
  );
}
