import { realpathSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UsageError } from "../../base/errors.js";
import { parseJob } from "../../job/parse.js";
import { shellOf } from "../../job/shell.js";
import { describeSandbox, openShell } from "../../sandbox/shell.js";
import { isLoopback, STUDIO } from "../../server/access.js";
import { withLonghaul } from "../connect.js";
import { type JsonOption, print, say } from "../output.js";
import { sayWithTime, untilSignalled } from "../service.js";

interface ServeFlags extends JsonOption {
  host: string;
  port: number;
  workers: number;
  allowWorkspace?: string[];
  allowEnv?: string[];
  allowUrl?: string[];
  allowCommand?: string[];
  allowOrigin?: string[];
  allowNetwork?: boolean;
  allowUnsandboxed?: boolean;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { host, workers } = flags;
  const token = process.env.LONGHAUL_API_TOKEN?.trim() || undefined;
  if (!token && !isLoopback(host)) {
    throw new UsageError(`Whoever reaches this server can run commands. To listen on ${host}, set LONGHAUL_API_TOKEN.`);
  }
  const policy = {
    workspaces: flags.allowWorkspace?.map(folder) ?? [],
    variables: flags.allowEnv ?? [],
    urls: flags.allowUrl?.map((url) => webAddress(url).href) ?? [],
    commands: flags.allowCommand ?? [],
    network: flags.allowNetwork ?? false,
    unsandboxed: flags.allowUnsandboxed ?? false,
  };
  const origins = flags.allowOrigin?.map((url) => webAddress(url).origin) ?? [];
  if (workers > 0) say(`Sandbox  ${await sandboxHere()}`);

  await withLonghaul(async (longhaul) => {
    const { serve: start } = await import("../../server/serve.js");
    const { port, stop } = await start(longhaul, { ...flags, token, policy, origins }, sayWithTime);
    const stopping = untilSignalled();
    const url = `http://${hostInUrl(host)}:${port}`;
    const studio = `${STUDIO}/studio?baseUrl=${url}`;
    print(flags, { url, studio }, `Page     ${url}/\nAPI      ${url}\nStudio   ${studio}`);
    await stopping;
    await stop();
  });
  // A request that was cut off may still be polling.
  process.exit();
}

/** A server that listens on every address is reached at the loopback one. */
function hostInUrl(host: string): string {
  if (host === "0.0.0.0" || host === "::") return "127.0.0.1";
  return isIPv6(host) ? `[${host}]` : host;
}

function folder(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    throw new UsageError(`--allow-workspace: ${path} does not exist.`);
  }
}

function webAddress(text: string): URL {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) throw new UsageError(`${text} is not an http(s) URL.`);
  return new URL(text);
}

async function sandboxHere(): Promise<string> {
  const scratch = realpathSync(await mkdtemp(join(tmpdir(), "longhaul-")));
  const shell = await openShell(shellOf(parseJob({ goal: "-" })), scratch, scratch, process.env);
  await rm(scratch, { recursive: true });
  return shell.sandbox
    ? describeSandbox(shell)
    : `none (${shell.problem}). A job stops here, unless it turns the sandbox off`;
}
