import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readJobFile } from "../../src/job/file.js";
import { jobJsonSchema, parseJob } from "../../src/job/parse.js";
import { shellOf } from "../../src/job/shell.js";
import { durationMs, formatDuration, readAmount, readInstant } from "../../src/job/units.js";
import { fillCommand } from "../../src/job/vars.js";
import { blocks, pages } from "../support/manual.js";
import { holds } from "../support/property.js";

const folder = mkdtempSync(join(tmpdir(), "longhaul-job-"));

async function load(source, vars) {
  writeFileSync(join(folder, "job.yaml"), source);
  return (await readJobFile(join(folder, "job.yaml"), vars)).job;
}

const CLEAN =
  "goal: |\n  Two\n  lines\ndone_when:\n  - run: npm test\napprove: [plan]\nbudget:\n  time: 90m\n  tokens: 2000000\n";

test.for([
  ["a BOM", `\ufeff${CLEAN}`],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR", CLEAN.replaceAll("\n", "\r")],
  ["a code fence around it", `\`\`\`yaml\n${CLEAN}\`\`\`\n`],
  ["no-break spaces after its keys", CLEAN.replaceAll(": ", ":\u00a0")],
  ["a no-break space before a colon", CLEAN.replace("budget:", "budget\u00a0:")],
  ["no-break spaces for indents", CLEAN.replace(/ {2}(?=t)/g, "\u00a0\u00a0")],
  [
    "comments and a last comma in JSON",
    '// A job.\n{"goal": "Two\\nlines\\n", /* checks */ "done_when": [{"run": "npm test"}], // limits\n"budget":\u00a0{"time": "90m", "tokens": 2000000},\n}',
  ],
  ["90 min", CLEAN.replace("90m", "90 min")],
  ["1h30m", CLEAN.replace("90m", "1h30m")],
  ["1.5 Hours", CLEAN.replace("90m", "1.5 Hours")],
  ["2_000_000", CLEAN.replace("2000000", "2_000_000")],
  ["2,000,000", CLEAN.replace("2000000", "2,000,000")],
  ["2M", CLEAN.replace("2000000", "2M")],
  ["other letter case", CLEAN.replace("goal", "Goal").replace("done_when", "doneWhen").replace("plan", "PLAN")],
  ["empty keys and rows", `${CLEAN.replace("  - run", "  -\n  - run")}setup:\n\n\n`],
  [
    "JSON",
    JSON.stringify(
      { goal: "Two\nlines\n", done_when: [{ run: "npm test" }], budget: { time: "90m", tokens: 2e6 } },
      null,
      "\t",
    ),
  ],
])("a job written with %s reads as the clean one", async ([, source]) => {
  const job = await load(source);
  expect(job).toEqual(await load(CLEAN));
  expect([job.goal, durationMs(job.budget.time), job.budget.tokens]).toEqual(["Two\nlines\n", 5_400_000, 2_000_000]);
});

test("what only looks like a comment or a stray space stays in a job's text", async () => {
  const goal = "See https://example.org/*/a\u00a0:\u00a0b /* c */";
  for (const source of [JSON.stringify({ goal }), `goal: "${goal}"`]) expect((await load(source)).goal).toBe(goal);
});

test.for([
  ["", ":1: a job file is a set of keys"],
  ["gaol: x", ':1: gaol: unknown key. The nearest known key is "goal"'],
  ["goal: x\nGoal: y", "goal: is given twice"],
  ["goal: x\nbudget: [\n", ":3: "],
  ["goal: x\ngoal: y", ":2: goal: is given twice"],
  ["Here is the job:\n\n```yaml\ngoal: x\n```\nGood luck!", "it holds a code fence"],
  ["goal: x\n// The checks.\nsetup: y", "In YAML a comment starts with #"],
  [Array.from({ length: 80_000 }, (_, index) => `k${index}: 1\n`).join(""), "may have at most 50,000 keys"],
  ["goal: x\nbudget: { time: 90 }", ":2: budget.time: 90 needs a unit"],
  ["goal: x\nbudget: { time: '1:30' }", "is not a duration"],
  ["goal: x\nbudget:\n  cost: 1,5", ':3: budget.cost: "1,5" is not an amount'],
  ["goal: x\nbudget:\n  cost:\n  steps: 5", ":3: budget.cost: is blank"],
  ['{ "goal": "x", "budget": { "deadline": " " } }', "budget.deadline: is blank"],
  ["goal: x\nbudget: { cost: 5m }", '"5m" could be an amount or a time'],
  ["goal: x\nbudget: { steps: 30M }", '"30M" could be an amount or a time'],
  ["goal: x\nbudget: { steps: 1.5 }", "expected a whole number"],
  ["goal: x\nbudget: { deadline: 01/02/2031 }", "can be read only one way"],
  [
    "goal: x\ntools:\n  shell:\n    netwerk: true",
    ':4: tools.shell.netwerk: unknown key. The nearest known key is "network"',
  ],
  ["goal: x\ntools:\n  shell:\n    network: 5", ":4: tools.shell.network: expected true, false or a list of hosts"],
  ["goal: x\ntools:\n  shell:\n    network: [pypi.org/simple]", '"pypi.org/simple" is not one host'],
  ["goal: x\nmilestones:\n  - id: a\n", ":3: milestones[0].checks: a milestone needs at least one check"],
  ["goal: x\ndone_when:\n  - { run: a }\n  - { run: a, contains: b }", ":4: done_when[1].contains: goes with `file`"],
  ["goal: x\ndone_when: [{ run: a, matches: '(' }]", "Invalid regular expression"],
  ["goal: x\nworkspace: { protect: [../up] }", "inside the workspace"],
  ["goal: x\nmodels: { default: { api_key_env: sk-abc } }", "not its value"],
  [`goal: x\nsetup: ${"[".repeat(60)}${"]".repeat(60)}`, "nested more than"],
  [`goal: ${"x".repeat(1_000_001)}`, "at most 1 MB"],
  ["goal: x\nescalate: a", 'It belongs under "models"'],
  ["goal: x\nrace: 0", "must be above 0"],
  [Buffer.from("\ufeffgoal: x", "utf16le"), "Save it as UTF-8"],
])("bad job %# is refused with its cause", async ([source, message]) => {
  await expect(load(source)).rejects.toThrow(message);
});

test("paths are relative to the file, and a schema file is read once", async () => {
  writeFileSync(join(folder, "schema.json"), '\ufeff{"type":"array"}');
  const job = await load("goal: x\nworkspace: { path: sub }\ndone_when: [{ file: a, json_schema: schema.json }]");
  expect([job.workspace.path, job.done_when[0].json_schema]).toEqual([join(folder, "sub"), { type: "array" }]);
  expect(parseJob(job)).toEqual(job);
});

test.for([
  "2031-01-04T09:00Z",
  "2031-01-04 10:00 +01:00",
  "2031/1/4 9:00 UTC",
  "4 Jan 2031 09:00 GMT",
  "January 4, 2031 9:00 AM UTC",
  "2031-01-04T09:00:00.000Z",
])("%s is one instant", (text) => expect(readInstant(text)).toBe("2031-01-04T09:00:00.000Z"));

test.for(["15.03.2031", "15/03/2031", "3/15/2031", "15-3-2031", "15. 3. 2031"])("%s is 15 March", (date) => {
  expect(readInstant(`${date} 09:00 UTC`)).toBe("2031-03-15T09:00:00.000Z");
  expect(readInstant(date)).toBe(readInstant("2031-03-15"));
});

test.for([
  ["2031-07-04 09:00", "2031-07-04T07:00:00.000Z"],
  ["4 Jan 2031", "2031-01-03T23:00:00.000Z"],
  ["2031-03-30 01:30", "2031-03-30T00:30:00.000Z"],
  ["2031-01-04T09:00Z", "2031-01-04T09:00:00.000Z"],
  ["2031-01-04 09:00:00.000 -05:00", "2031-01-04T14:00:00.000Z"],
])("%s, typed in Berlin, is %s", ([text, instant]) => expect(readInstant(text, "Europe/Berlin")).toBe(instant));

test.for([
  "2031-02-30",
  "31.02.2031",
  "03/04/2031",
  "13/13/2031",
  "tomorrow",
  "4.1.2031",
  "Jan 4",
  "2031-01-04 noonish",
])("%s is not guessed at", (text) => {
  expect(() => readInstant(text)).toThrow("only one way");
});

test("amounts and durations read back as they are written", () => {
  holds(fc.integer({ min: 1, max: 2 ** 31 - 1 }), (number) => {
    expect(durationMs(formatDuration(number))).toBe(number);
    expect(readAmount(number.toLocaleString("en-US"))).toBe(number);
    expect(readAmount(`${number / 1000}k`)).toBe(number);
  });
});

test("a variable is filled in as text, and an unused one is an error", async () => {
  const source = 'goal: "Port {name}, not {other}"\ndone_when: [{ run: "test -e {name}" }]';
  expect(await load(source, { name: "a.js" })).toMatchObject({
    goal: "Port a.js, not {other}",
    done_when: [{ run: "test -e a.js" }],
  });
  await expect(load(source, { name: "a", nmae: "b" })).rejects.toThrow("--var nmae is not used");
});

test("a variable stays one word in a command, however the placeholder is quoted", () => {
  const nasty = fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*()\n{}x"), maxLength: 12 });
  holds(nasty, (x) => {
    const output = execFileSync("sh", ["-c", fillCommand(`printf '%s|' {x} "<{x}>" '<{x}>'`, { x })], {
      encoding: "utf8",
    });
    expect(output).toBe(`${x}|<${x}>|<${x}>|`);
  });
});

test("job.schema.json is the schema in use. Update it with: npx vitest run test/job -u", async () => {
  await expect(`${JSON.stringify(jobJsonSchema, null, 2)}\n`).toMatchFileSnapshot("../../job.schema.json");
  const validate = new Ajv2020({ strict: false }).compile(jobJsonSchema);
  expect([validate(await load(CLEAN)), validate({ goal: "x", nope: 1 })]).toEqual([true, false]);
});

test("the manual's job files are valid", async () => {
  const sources = pages.flatMap((page) => blocks(page, "yaml"));
  expect(sources.length).toBeGreaterThan(1);
  for (const source of sources) expect((await load(source)).goal).toBeTruthy();
});

test("a job without a shell of the model's runs its checks with the shell's defaults", () => {
  const withShell = parseJob({ goal: "Do it." });
  expect(shellOf(parseJob({ goal: "Do it.", tools: { shell: false } }))).toEqual(withShell.tools.shell);
});
