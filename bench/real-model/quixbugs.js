// Writes an evaluation suite from QuixBugs (github.com/jkoppel/QuixBugs, MIT): 40 small Python programs, each with one
// wrong line and with tests. The tasks are shuffled by a seed. The last eight are for developing on.
//
//   node bench/real-model/quixbugs.js CLONE OUT FIRST COUNT
//   longhaul eval OUT/suite.yaml --against loop
//
// `python` on PATH needs pytest. Set LONGHAUL_MODEL and OPENAI_BASE_URL: serve.sh gives one.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";

const SEED = "26";
const TOKENS = 32_000;
/** For every column. `tool_choice` makes llama-server hold the model to the grammar of a call. */
const MODEL = {
  context_window: 8192,
  max_output_tokens: 300,
  stall_timeout: "30m",
  extra_body: { tool_choice: "required" },
};
/** Some of the bugs are endless loops. Without CI, pytest gives each failure one line. */
const PYTEST = "env -u CI COLUMNS=150 timeout 4 python -B -m pytest -q --tb=no -p no:cacheprovider";

const [clone, out, first, count] = process.argv.slice(2);
const rank = (name) => createHash("sha256").update(`${SEED} ${name}`).digest("hex");
const names = readdirSync(join(clone, "python_testcases"))
  .flatMap((file) => /^test_(.+)\.py$/.exec(file)?.[1] ?? [])
  .sort((a, b) => rank(a).localeCompare(rank(b)))
  .slice(Number(first), Number(first) + Number(count));

for (const name of names) {
  const [program, tests] = [`python_programs/${name}.py`, `python_testcases/test_${name}.py`];
  const helpers = ["conftest.py", "python_testcases/load_testdata.py", "python_testcases/node.py"];
  for (const path of [program, tests, `json_testcases/${name}.json`, ...helpers]) {
    if (existsSync(join(clone, path))) cpSync(join(clone, path), join(out, name, path));
  }
  const job = {
    goal: `One line of ${program} is wrong. Fix it, so that its tests pass.`,
    workspace: {
      protect: ["python_testcases", "json_testcases", "conftest.py"].filter((path) =>
        existsSync(join(out, name, path)),
      ),
    },
    models: { default: MODEL },
    tools: { shell: { timeout: "20s" } },
    done_when: [{ run: `${PYTEST} ${tests}` }],
    budget: { tokens: TOKENS },
  };
  writeFileSync(join(out, name, "longhaul.yaml"), stringify(job));
}
const suite = {
  jobs: names.map((name) => `${name}/longhaul.yaml`),
  trials: 1,
  variants: { default: {}, race: { race: 2 } },
};
writeFileSync(join(out, "suite.yaml"), stringify(suite));
