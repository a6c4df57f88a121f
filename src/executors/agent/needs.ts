import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isWithin, statusIn } from "../../base/paths.js";
import type { AgentConfig } from "../../job/agent.js";
import { commandOf, presetOf } from "../../models/agents.js";
import type { Model } from "../../models/resolve.js";
import { MIN_SECRET_CHARS } from "../../models/secrets.js";
import type { RunContext } from "../../run/context.js";

/**
 * Returns what the agent needs from the sandbox. An agent with its own login sends what it reads unredacted, so all
 * secret files appear empty to it. With an API key, only the files that contain that key appear empty.
 */
export function needsOfAgent({ checkout, secrets, services }: RunContext, agent: AgentConfig, { key }: Model) {
  const { original = checkout.folder } = checkout.storage;
  const login = agent.login ? presetOf(agent)?.login : undefined;
  const isKeptFromIt = (text: string) =>
    agent.login || (key !== undefined && key.length >= MIN_SECRET_CHARS && text.includes(key));
  const emptied = [...secrets.files()]
    .filter(([, text]) => isKeptFromIt(text))
    .map(([file]) => (isWithin(checkout.folder, file) ? join(original, relative(checkout.folder, file)) : file))
    .filter((path) => checkout.shell.shows(path) && !(checkout.protection.hidesAny && path.includes("/.git/")))
    .filter(
      (path) =>
        !isWithin(original, path) ||
        path.includes("/.git/") ||
        statusIn(checkout.folder)(relative(original, path))?.isFile(),
    );
  return {
    command: commandOf(agent),
    hosts: login?.hosts ?? [],
    writable: (login?.paths ?? []).map((path) => join(services.env.HOME || homedir(), path)),
    emptied: [...new Set(emptied)],
  };
}
