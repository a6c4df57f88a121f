import { realpathSync } from "node:fs";
import type { Env } from "../base/environment.js";
import { isWithin } from "../base/paths.js";
import { shellWord } from "../base/text.js";
import { agentsOf, modelConfigsOf } from "../job/executors.js";
import { socketsIn } from "../job/hosts.js";
import { describeProblem, type Path, type Problem } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import type { Grant } from "../job/settings.js";
import { shellOf } from "../job/shell.js";
import { statedProvider } from "../models/endpoint.js";
import { addressIn, PROVIDERS, vendorOf } from "../models/providers.js";
import { notifyVariables } from "../models/secrets.js";

/** What the operator lets a submitted job use. With nothing listed, it gets a private folder and the server's model. */
export interface Policy {
  /** Real paths. */
  workspaces: string[];
  variables: string[];
  urls: string[];
  commands: string[];
  network: boolean;
  unsandboxed: boolean;
}

/** Resolves a real path. A missing folder is refused like a forbidden one, so that clients cannot probe the disk. */
function realOrNothing(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

/** Whether an address is at or under an allowed URL. Both are parsed first, to defeat `..` and look-alike hosts. */
function isUnder(allowed: string, address: string): boolean {
  if (!URL.canParse(allowed) || !URL.canParse(address)) return false;
  const [base, url] = [new URL(allowed), new URL(address)];
  return base.origin === url.origin && `${url.pathname}/`.startsWith(base.pathname.replace(/\/*$/, "/"));
}

/** Whether the policy lets a client approve this access request from a job's model. */
export function mayGrant(policy: Pick<Policy, "network" | "workspaces">, grant: Grant): boolean {
  const path = "host" in grant ? socketsIn([grant.host])[0] : "path" in grant && grant.path;
  const isAllowed = (real: string | undefined) => policy.workspaces.some((root) => real && isWithin(root, real));
  return path ? isAllowed(realOrNothing(path)) : "file" in grant || policy.network;
}

/** Lists what the job asks for and the policy forbids, each with the flag of `serve` that would allow it. */
export const forbidden = (job: Job, policy: Policy, env: Env): string[] =>
  problemsUnder(policy, job, env).map(describeProblem);

export function problemsUnder(policy: Policy, job: Job, env: Env): Problem[] {
  const problems: Problem[] = [];
  const need = (allowed: boolean, path: Path, flag: string) => {
    if (!allowed) problems.push({ path, message: `this server does not allow it. Its operator can, with ${flag}` });
  };
  const folder = (path: Path, given?: string) => {
    const real = given && realOrNothing(given);
    const inside = policy.workspaces.some((root) => real && isWithin(root, real));
    need(given === undefined || inside, path, "--allow-workspace and a folder that exists");
  };
  const variable = (path: Path, name?: string) =>
    need(name === undefined || policy.variables.includes(name), path, `--allow-env ${name}`);
  const url = (path: Path, address?: string, ...more: string[]) =>
    need(
      address === undefined || [...policy.urls, ...more].some((base) => isUnder(base, address)),
      path,
      "--allow-url",
    );
  // MCP and `notify` commands run outside the sandbox. In another folder the same command could name a file that a
  // model wrote.
  const command = (path: Path, line: string | undefined, cwd: string | undefined) => {
    if (line === undefined) return;
    need(policy.commands.includes(line), path, `--allow-command ${shellWord(line)}`);
    if (cwd !== process.cwd()) problems.push({ path, message: "runs in the server's own folder. Leave out `cwd`" });
  };

  folder(["workspace", "path"], job.workspace.path);
  for (const each of job.skills ?? []) folder(["skills"], each);
  for (const { path, config: own } of modelConfigsOf(job)) {
    const base = job.models.default ?? {};
    const { base_url, api_key_env } = { ...base, ...own };
    const vendor = vendorOf(statedProvider(own) ?? statedProvider(base) ?? "openai");
    const operators = addressIn(env, vendor) ?? "";
    url([...path, "base_url"], own.base_url, operators);

    // OpenAI's key may go to any allowed address. Another provider's key goes only to that provider, unless its
    // variable is allowed by name.
    const { keyVariables } = PROVIDERS[vendor];
    const key = api_key_env ?? keyVariables.find((name) => env[name]);
    const staysHome = vendor === "openai" || base_url === undefined || isUnder(operators, base_url);
    if (key && !(keyVariables.includes(key) && staysHome)) variable([...path, "api_key_env"], key);
  }
  for (const [name, server] of Object.entries(job.mcp)) {
    command(["mcp", name, "command"], server.command?.map(shellWord).join(" "), server.cwd);
    url(["mcp", name, "url"], server.url);
    variable(["mcp", name, "api_key_env"], server.api_key_env);
    for (const each of Object.values(server.headers ?? {})) variable(["mcp", name, "headers"], each);
    for (const each of server.env) variable(["mcp", name, "env"], each);
  }
  for (const agent of agentsOf(job)) {
    command(["agent", "command"], agent.command?.map(shellWord).join(" "), process.cwd());
    if (agent.login)
      problems.push({ path: ["agent", "login"], message: "a login is one person's, so no server uses one" });
  }
  command(["notify", "run"], job.notify?.run, job.notify?.cwd);
  url(
    ["notify", "url"],
    job.notify?.url?.replace(/^\$(.*)/, (_, name) => env[name] ?? ""),
  );
  for (const each of notifyVariables(job)) variable(["notify"], each);

  const shell = shellOf(job);
  for (const each of shell.env) variable(["tools", "shell", "env"], each);
  for (const each of shell.paths ?? []) folder(["tools", "shell", "paths"], each);
  for (const each of socketsIn(shell.network)) folder(["tools", "shell", "network"], each);
  need(policy.unsandboxed || shell.sandbox !== "off", ["tools", "shell", "sandbox"], "--allow-unsandboxed");
  need(policy.network || !shell.network, ["tools", "shell", "network"], "--allow-network");
  need(policy.network || job.setup === undefined, ["setup"], "--allow-network, as `setup` has the network");
  return problems;
}
