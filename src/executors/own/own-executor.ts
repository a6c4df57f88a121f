import type { Executor } from "../executor.js";
import { runCalls } from "./calls.js";
import { askHelper } from "./delegate.js";
import { askForReply } from "./reply.js";

/** Longhaul's own loop: a model replies, and the calls of its reply are run. */
export const ownExecutor: Executor = {
  async advance(attempt, run) {
    if (attempt.delegation) return { kind: "working", update: await askHelper(attempt, run) };
    if (attempt.turn.phase === "calling") return runCalls(attempt, run);
    return { kind: "working", update: await askForReply(attempt, run) };
  },
};
