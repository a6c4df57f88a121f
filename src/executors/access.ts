import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { isWithin } from "../base/paths.js";
import { whyTooWide } from "../checkout/too-wide.js";
import { hostsIn, readHostEntry, SOCKET } from "../job/hosts.js";
import type { Grant } from "../job/settings.js";
import { shellOf } from "../job/shell.js";
import type { Using } from "../run/context.js";

type Run = Using<"checkout" | "job" | "services" | "settings">;

/** Returns the grant that `request_access` asks for. Throws a message for the model if it is needless or forbidden. */
export async function grantAskedFor(
  run: Run,
  { host, path, file = "" }: Partial<Record<"host" | "path" | "file", string>>,
) {
  const { checkout } = run;
  let grant: Grant;
  if (host) grant = hostGrant(run, readHostEntry(host));
  else if (path) grant = pathGrant(run, path);
  else {
    const { inside } = await checkout.resolve(file);
    if (!checkout.protection.covers(inside)) throw new Error(`${inside} is not protected. You may change it already.`);
    grant = { file: inside };
  }
  const refusal = whyNotGrant(run, grant);
  if (refusal) throw new Error(refusal);
  return grant;
}

/** Whoever submits a job over the API also approves its requests, so the server's policy must apply to grants too. */
export function whyNotGrant({ job, services, settings }: Omit<Run, "checkout">, grant: Grant): string | undefined {
  if ("host" in grant && settings.dryRun) return "A dry run has no network.";
  const hasNetwork = "host" in grant && !grant.host.startsWith(SOCKET) && shellOf(job).network !== false;
  const isAllowed = settings.host !== undefined || hasNetwork || (services.mayGrant?.(grant) ?? true);
  return isAllowed ? undefined : "The server that runs this job does not allow that.";
}

function hostGrant(run: Run, entry: string): Grant {
  const { network } = run.checkout.shell;
  if (entry.startsWith(SOCKET)) return pathGrant(run, entry.slice(SOCKET.length));
  if (network === true || hostsIn(network).includes(entry)) throw new Error(`${entry} is allowed already.`);
  return { host: entry };
}

/** Resolves links, so that the owner is shown where the path really leads. */
function pathGrant({ checkout, services }: Run, written: string): Grant {
  const { original = checkout.folder } = checkout.storage;
  const path = resolve(original, written.replace(/^(~|\$HOME)(?=\/|$)/, services.env.HOME || homedir()));
  if (!existsSync(path)) throw new Error(`${path} does not exist.`);
  const real = realpathSync(path);
  if (isWithin(realpathSync(services.home), real)) throw new Error(`${path} belongs to Longhaul, and is never shown.`);
  if (whyTooWide(real, services.env))
    throw new Error(`${path} holds all of the owner's keys and logins. Ask for less.`);
  if (statSync(real).isSocket() && checkout.shell.network !== true) return { host: SOCKET + real };
  if (checkout.shell.shows(real))
    throw new Error(`Commands can read ${path} already. They cannot be allowed to write there.`);
  return { path: real };
}
