import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { forbidden } from "../../src/server/policy.js";
import { scratch } from "../support/world.js";

test("the policy refuses each way out, and names the flag that opens it", () => {
  const root = scratch();
  symlinkSync(scratch(), join(root, "link"));
  const closed = { workspaces: [], variables: [], urls: [], commands: [], network: false, unsandboxed: false };
  const open = {
    workspaces: [root],
    variables: ["KEY"],
    urls: ["http://127.0.0.1:1/v1"],
    commands: ["node a.js"],
    network: true,
    unsandboxed: true,
  };
  const problems = (keys, policy) => forbidden(parseJob({ goal: "x", ...keys }), policy, {}).join();
  const url = "http://127.0.0.1:1/v1/more";
  const allowable = [
    [{ workspace: { path: root, isolation: "copy" } }, "--allow-workspace"],
    [{ models: { summarizer: { api_key_env: "KEY" } } }, "--allow-env KEY"],
    [{ models: { default: { base_url: url } } }, "--allow-url"],
    [{ mcp: { a: { command: ["node", "a.js"] } } }, "--allow-command 'node a.js'"],
    [{ mcp: { a: { command: ["node", "a.js"], env: ["KEY"] } } }, "--allow-env KEY"],
    [{ mcp: { a: { url, api_key_env: "KEY" } } }, "--allow-env KEY"],
    [{ notify: { run: "node a.js" } }, "--allow-command"],
    [{ notify: { url } }, "--allow-url"],
    [{ tools: { shell: { env: ["KEY"] } } }, "--allow-env KEY"],
    [{ tools: { shell: { sandbox: "off" } } }, "--allow-unsandboxed"],
    [{ tools: { shell: { network: true } } }, "--allow-network"],
    [{ setup: "true" }, "--allow-network"],
  ];
  expect(problems({}, closed)).toBe("");
  for (const [keys, flag] of allowable)
    expect([problems(keys, closed), problems(keys, open)]).toEqual([expect.stringContaining(flag), ""]);
  const toOthers = { models: { default: { provider: "anthropic", base_url: url } } };
  const keyed = (keys) => forbidden(parseJob({ goal: "x", ...keys }), open, { ANTHROPIC_API_KEY: "k" }).join();
  expect(keyed({ models: { default: { model: "anthropic:any" } } })).toBe("");
  expect(keyed(toOthers)).toContain("--allow-env ANTHROPIC_API_KEY");
  const lookAlikes = [
    { models: { default: { provider: "google" }, judge: { api_key_env: "OPENAI_API_KEY" } } },
    { workspace: { path: join(root, "link") } },
    { workspace: { path: join(root, "..") } },
    { notify: { url: "http://127.0.0.1:1/v1/../admin" } },
    { notify: { url: "http://127.0.0.1:1/v10" } },
    { notify: { url: "http://127.0.0.1:10/v1" } },
    { notify: { run: "node a.js; true" } },
    { mcp: { a: { command: ["node a.js"] } } },
    { mcp: { a: { command: ["node", "a.js"], cwd: root } } },
  ];
  for (const keys of lookAlikes) expect([keys, problems(keys, open)]).not.toEqual([keys, ""]);
});
