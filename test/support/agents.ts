import { join } from "node:path";
import { onTestFinished } from "vitest";
import { agentProvider } from "./agent-provider.js";
import { ownersWorld } from "./owner.js";
import { CHECKS, FIX, SUMS } from "./sums.js";

export const AGENT = [process.execPath, join(import.meta.dirname, "agent.js")];
export const fix = { run: FIX };

/** The project with one failing test, and a provider that gives these replies in order, or asks this function. */
export async function agentWorld(replies, { files, env, script } = {}) {
  const provider = await agentProvider((request) => {
    const reply = Array.isArray(replies) ? replies[request.index] : replies;
    return typeof reply === "function" ? reply(request) : reply;
  });
  onTestFinished(provider.close);
  const given = typeof files === "function" ? files(provider) : files;
  const w = await ownersWorld({}, { ...SUMS, ...given }, script, { ...provider.env, ...env });
  const keys = (more = {}) => ({
    ...{ agent: { command: AGENT }, done_when: CHECKS, ...more },
    workspace: { protect: ["test/**"], ...more.workspace },
  });
  return {
    ...w,
    provider,
    keys,
    start: (more, options) => w.run(keys(more), options),
    heard: (index) => provider.requests.at(index).source,
  };
}
