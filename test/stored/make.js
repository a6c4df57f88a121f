// Writes the fixture of the present schema version: node test/stored/make.js test/stored/N.sql.gz
// It needs a build, pg_dump, and an empty database in LONGHAUL_DATABASE_URL. A released fixture is never written again.
import { mkdtempSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execa, execaNode } from "execa";
import { z } from "zod";
import { defineTool, Longhaul } from "../../dist/index.js";
import { scriptedModel } from "../../dist/testing/index.js";

const call = (name, args) => ({ name, args });
const append = (line) => call("shell", { command: `echo ${line} >> log` });
const job = { goal: "Keep a log.", milestones: [{ id: "log", checks: [{ file: "log", contains: "two" }] }] };

async function withModel(executor, work) {
  const model = await scriptedModel({ executor });
  const pay = defineTool({
    name: "pay",
    description: "Pay.",
    schema: z.object({ to: z.string() }),
    run: () => "Paid.",
  });
  const longhaul = new Longhaul({ env: { ...process.env, ...model.env }, tools: [pay] });
  await work(longhaul);
  await Promise.all([longhaul.close(), model.close()]);
}

const run = (name, executor) => withModel(executor, (longhaul) => longhaul.run(job, { name }));

/** It is out of steps, with a budget, a model and a price from a resume, and an amendment that no run has taken in. */
async function amended(longhaul) {
  await longhaul.run({ ...job, budget: { steps: 1 } }, { name: "amended", yes: true });
  await longhaul.resume("amended", { budget: { steps: 2, cost: 8 }, model: "other", price: { input: 3, output: 15 } });
  await longhaul.amend("amended", { done_when: [{ file: "log", contains: "three" }], workspace: { freeze: ["docs"] } });
}

/** Two of its items are merged, and the child of the third waits for a payment to be approved. */
function parallel(longhaul) {
  const each = {
    id: "each",
    title: "Make {item}",
    for_each: ["a", "b", "c"],
    parallel: 2,
    checks: [{ file: "{item}" }],
  };
  return longhaul.run({ goal: "Make three files.", milestones: [each] }, { name: "parallel" });
}

function makeItem({ text }) {
  const [, item] = /^Current milestone: [^:]+: Make (\w)/m.exec(text);
  if (item === "c") return call("pay", { to: "cy" });
  return [call("write_file", { path: item, content: item }), call("finish_milestone")];
}

if (process.argv[2] === "--die") {
  setInterval(async () => {
    const { stdout } = await execa("sh", ["-c", `cat ${process.env.LONGHAUL_HOME}/workspaces/*/log`], {
      reject: false,
    });
    if (stdout.includes("half")) process.kill(process.pid, "SIGKILL");
  }, 50);
  await run("killed", [append("one"), call("shell", { command: "echo half >> log; sleep 3" })]);
}

const home = mkdtempSync(join(tmpdir(), "longhaul-"));
process.env.LONGHAUL_HOME = home;
await run("finished", [append("one"), [append("two"), call("finish_milestone")]]);
await run("waiting", [append("one"), call("pay", { to: "ann" })]);
await execaNode(import.meta.filename, ["--die"], { reject: false });
await withModel([append("one"), append("two")], amended);
await withModel(makeItem, parallel);

const flags = ["--inserts", "--no-owner", "--no-privileges", "--no-comments", "--schema=longhaul"];
const { stdout } = await execa("pg_dump", [...flags, process.env.LONGHAUL_DATABASE_URL]);
const portable = stdout
  .replace(/^(\\|--|SET |SELECT pg_catalog\.set_config).*\n/gm, "")
  .replaceAll(home, "/longhaul")
  .replaceAll(`'${hostname()}'`, "'elsewhere'")
  .replaceAll(`"${hostname()}`, '"elsewhere');
writeFileSync(
  process.argv[2],
  gzipSync(`SET check_function_bodies = false;\n${portable}\nRESET check_function_bodies;`),
);
