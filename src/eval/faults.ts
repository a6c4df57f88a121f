import { createHash } from "node:crypto";
import { type Answer, NO_USAGE } from "../models/chat.js";
import type { Services } from "../run/context.js";
import { isAction } from "../tools/action.js";
import type { Faults } from "./suite.js";

/** Marks a failure as one that the evaluation injected. */
export const INJECTED_FAULT = "an injected fault";

export type Fault = Exclude<keyof Faults, "seed">;

/**
 * Wraps a trial's model and MCP tools. At each call, a seeded draw decides whether each fault occurs.
 * @param processKey Names the trial and counts its restarts, so that a restart does not draw the same kill.
 * @param onFault Must have recorded the fault by the time that it returns.
 */
export function injectFaults(
  faults: Faults,
  processKey: string,
  onFault: (fault: Fault) => void,
): NonNullable<Services["wrap"]> {
  let draws = 0;
  const draw = () =>
    createHash("sha256").update(`${faults.seed} ${processKey} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const injects = (fault: Fault, weight = 1) => {
    const hit = draw() < faults[fault] * weight;
    if (hit) onFault(fault);
    return hit;
  };
  /** Half of the kills come before the call, and half after it, when its result is not yet saved. */
  async function withKills<T>(call: () => Promise<T>): Promise<T> {
    if (injects("kill", 0.5)) process.kill(process.pid, "SIGKILL");
    const result = await call();
    if (injects("kill", 0.5)) process.kill(process.pid, "SIGKILL");
    return result;
  }
  /** Half of the calls that time out have reached their target. */
  async function withTimeouts<T>(call: () => Promise<T>): Promise<T> {
    if (!injects("tool_timeout")) return withKills(call);
    if (draw() < 0.5) await call();
    throw new Error("it timed out");
  }

  let last: Answer["calls"] = [];
  const outside = new Set<string>();
  return {
    chat: (chat) => async (prompt, options) => {
      if (injects("provider_error"))
        return { kind: "transient", message: `HTTP 503: ${INJECTED_FAULT}`, waitMs: 10, usage: NO_USAGE };
      // The model is made to ask for its last outside calls a second time.
      const calls = last.filter(({ name }) => prompt.tools.some((tool) => tool.name === name));
      if (calls.length > 0 && injects("retry")) {
        last = [];
        return { kind: "answer", text: "", calls, cutOff: false, usage: NO_USAGE };
      }
      const outcome = await withKills(() => chat(prompt, options));
      if (outcome.kind === "answer") last = outcome.calls.filter(({ name }) => outside.has(name));
      return outcome;
    },
    tool(tool) {
      outside.add(tool.name);
      if (isAction(tool))
        return { ...tool, perform: (args, attempt) => withTimeouts(() => tool.perform(args, attempt)) };
      // A check's call has no workspace. Faults are injected only into the agent's calls, not into checks.
      return {
        ...tool,
        run: (args, context) =>
          context.workspace ? withTimeouts(() => tool.run(args, context)) : tool.run(args, context),
      };
    },
  };
}
