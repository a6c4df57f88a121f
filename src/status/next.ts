import { shellWord } from "../base/text.js";
import type { ThreadStatus } from "./describe.js";

/* What the owner can type to go on from a stop. */

/** How to name a thread in a command. */
export function handleOf({ name, thread }: ThreadStatus): string {
  if (name && /^\w[\w.-]*$/.test(name)) return name;
  const isUuid = /^[\da-f-]{36}$/.test(thread);
  return shellWord(isUuid ? thread.slice(0, 8) : thread);
}

function nextCommands(status: ThreadStatus): string[] {
  const thread = handleOf(status);
  const resume = `longhaul resume ${thread}`;
  const alike = status.waiting.filter(({ kind }) => kind === status.waiting[0]?.kind);
  const [waiting, second] = alike;
  if (status.parent) return [`longhaul logs ${thread}`, `longhaul status ${status.parent.slice(0, 8)}`];
  if (status.status === "complete" || status.status === "cancelled")
    return [`longhaul report ${thread}`, `longhaul diff ${thread}`];
  if (status.status === "running" && !waiting) return [`longhaul status ${thread} --watch`];
  if (waiting?.raise) return [`${resume} --budget ${waiting.raise}`];
  if (waiting?.change === "sandbox") return [resume, `longhaul amend ${thread} --no-sandbox && ${resume}`];
  if (waiting?.change === "model") return [resume, `${resume} --model NAME`, "longhaul doctor"];
  if (!waiting || waiting.kind === "stopped") return [resume];

  const then = status.status === "running" ? "" : ` && ${resume}`;
  const decide = (verb: string, rest: string) => `longhaul ${verb} ${thread} ${rest}${then}`;
  const { id } = waiting;
  const reject = decide("reject", `${id} -m "why"`);
  switch (waiting.kind) {
    case "question":
      return [decide("answer", `${second ? `--to ${id} ` : ""}"your answer"`)];
    case "stuck":
      return [decide("answer", '"a hint"'), decide("approve", id)];
    case "branch":
      return [decide("approve", id)];
    case "in_doubt": {
      const both = [decide("resolve", `${id} --happened`), decide("resolve", `${id} --not-happened`)];
      return waiting.undo ? [...both, decide("reject", `${id} -m "leave it in place"`)] : both;
    }
    default: {
      if (second?.kind !== "action") return [decide("approve", id), reject];
      // Other items may ask at any moment, so the actions of items are named one by one.
      const shown = waiting.thread ? alike.map((entry) => entry.id).join() : id;
      const all = waiting.thread ? shown : `${id} --all`;
      return [decide("approve", all), decide("approve", `${shown} --except ${second.id}`), reject];
    }
  }
}

export const nextText = (status: ThreadStatus): string => `Next: ${nextCommands(status).join("\n  or: ")}`;
