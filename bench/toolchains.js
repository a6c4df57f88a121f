// Real toolchains in the sandbox. In each, a job adds a dependency and passes its tests, with no setting but the allowed host.
// The model is scripted. Then the warm check is timed in the sandbox and outside it, in turns.
//
//   node bench/toolchains.js [part of a name]      A toolchain whose installer is missing is named, and left out.
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { removeTree } from "../dist/base/files.js";
import { Longhaul } from "../dist/index.js";
import { parseJob } from "../dist/job/parse.js";
import { openShell } from "../dist/sandbox/shell.js";
import { scriptedModel } from "../dist/testing/index.js";
import { missingFor, TOOLCHAINS, tryToolchain } from "../test/support/toolchains.js";
import { median, round } from "./harness.js";

const ROUNDS = 7;
const root = realpathSync(mkdtempSync(join(tmpdir(), "longhaul-toolchains-")));
const home = join(root, "longhaul");
const product = { Longhaul, scriptedModel, env: { LONGHAUL_HOME: home } };

async function timed(work) {
  const began = performance.now();
  const { exitCode, output } = await work();
  if (exitCode !== 0) throw new Error(output);
  return performance.now() - began;
}

async function timeCheck({ use, again, check }, { folder, env, host }) {
  const outside = (line) => execa("bash", ["-c", line], { cwd: folder, env, extendEnv: false });
  // The owner installs what the work has added.
  await outside(again ?? use);
  const config = parseJob({ goal: "-", tools: { shell: { network: [host] } } }).tools.shell;
  const cache = { dir: mkdtempSync(join(home, "cache-")), below: [] };
  const shell = await openShell(config, folder, home, env, { cache, commands: [check] });
  const [own, sandboxed] = [[], []];
  for (let count = 0; count < ROUNDS; count++) {
    own.push(await timed(() => outside(check)));
    sandboxed.push(await timed(() => shell.run(check)));
  }
  return { "ms outside": Math.round(median(own)), "sandbox ÷ outside": round(median(sandboxed) / median(own)) };
}

const rows = [];
for (const [name, toolchain] of Object.entries(TOOLCHAINS).filter(([each]) => each.includes(process.argv[2] ?? ""))) {
  const missing = missingFor(toolchain);
  if (missing) console.log(`${name} is left out, as ${missing} is missing.`);
  if (missing) continue;
  const folder = mkdtempSync(join(root, "toolchain-"));
  const { log, ...row } = await tryToolchain(toolchain, folder, product, (owner) => timeCheck(toolchain, owner));
  if (row.status !== "complete") console.log(log);
  rows.push({ name, ...row });
  await removeTree(folder);
}
console.table(rows);
await removeTree(root);
