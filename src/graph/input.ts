import { type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import { isCommand } from "@langchain/langgraph";
import { UsageError } from "../base/errors.js";
import { withIsolationChosen } from "../job/isolation.js";
import { parseJob } from "../job/parse.js";
import type { OutsideTool } from "../tools/action.js";

/** Turns `{ job }`, `{ goal }` or `{ messages }` into a parsed job, so that a bad one is refused before it is saved. */
export function parseInput(input: unknown, tools?: readonly OutsideTool[]): unknown {
  if (input === null || input === undefined || isCommand(input)) return input;
  const given = input as { job?: unknown; goal?: unknown; messages?: BaseMessageLike | BaseMessageLike[] };
  const messages = ([given.messages ?? []].flat() as BaseMessageLike[]).map(coerceMessageLikeToMessage);
  const said = messages.findLast((message) => message.type === "human");
  if (!given.job && !given.goal && !said) throw new UsageError("The input needs a job, a goal or a human message.");
  const job = withIsolationChosen(parseJob(given.job || { goal: given.goal || said?.text }), tools);
  return { job, messages: said ? messages : [{ role: "user", content: job.goal }] };
}
