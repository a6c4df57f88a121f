// Run by install.sh: the README's command, from the installed package, over each protocol. The model is scripted.
// The project is minimist 1.2.8 (MIT, by James Halliday and contributors), as published on npm, with one fault put in.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { PROTOCOLS, standIn } from "./support/providers/index.js";

const [longhaul] = process.argv.slice(2);
const repository = join(import.meta.dirname, "..");
const modules = join(repository, "node_modules");
const command = /^longhaul run .*/m.exec(readFileSync(join(repository, "README.md"), "utf8"))[0];
const [good, bad] = ["setArg(key, false, arg);", "setArg(key, undefined, arg);"];

function brokenMinimist() {
  const folder = mkdtempSync(join(process.cwd(), "minimist-"));
  const edit = (file, change) => writeFileSync(join(folder, file), change(readFileSync(join(folder, file), "utf8")));
  cpSync(join(modules, "minimist"), folder, { recursive: true });
  symlinkSync(modules, join(folder, "node_modules"));
  edit("index.js", (source) => source.replace(good, bad));
  // Its own `npm test` also lints, measures coverage and audits over the network.
  edit("package.json", (json) => JSON.stringify({ ...JSON.parse(json), scripts: { test: "tape 'test/*.js'" } }));
  return folder;
}

const script = {
  planner: [{ name: "submit_plan", args: { milestones: [{ id: "fix", checks: [{ run: "npm test" }] }] } }],
  executor: [
    { name: "read_file", args: { path: "index.js" } },
    { name: "edit_file", args: { path: "index.js", old_text: bad, new_text: good } },
    { name: "finish_milestone", args: { summary: "A flag that is turned off is false again." } },
  ],
};

for (const protocol of PROTOCOLS) {
  const server = await standIn(protocol, script, protocol === "openai-compatible" ? { model: "gpt-4o" } : {});
  const cwd = brokenMinimist();
  const env = { ...server.env, PATH: `${join(modules, ".bin")}:${process.env.PATH}` };
  await assert.rejects(execa("npm", ["test"], { cwd, env }));
  const { stdout } = await execa("sh", ["-c", `${command.replace("longhaul", longhaul)} --yes --json`], { cwd, env });
  await server.close();
  assert.deepEqual([JSON.parse(stdout).status, server.refused], ["complete", []]);
  assert.ok(readFileSync(join(cwd, "index.js"), "utf8").includes(good));
}
