import { AIMessage } from "@langchain/core/messages";
import type { Stop } from "../../base/errors.js";
import { takeWaitNumbers } from "../../db/inbox.js";
import type { Run } from "../../graph/run.js";
import type { Update, Waiting } from "../../state.js";

type Unnumbered = Omit<Waiting, "id">;

export async function numbered(run: Run, entries: Unnumbered[]): Promise<Waiting[]> {
  const first = await takeWaitNumbers(run.lease, entries.length);
  return entries.map((entry, index) => ({ ...entry, id: `${entry.kind[0]}${first + index}` }));
}

/** Stops for a person. Only actions come several at a time. */
export async function waitFor(run: Run, reason: string, ...entries: Unnumbered[]): Promise<Update> {
  const waiting = await numbered(run, entries);
  await run.record({ kind: "stop", text: `needs_human (${waiting.map(({ id }) => id).join(", ")}): ${reason}` });
  const message = waiting.map(({ id, text }) => (waiting.length > 1 ? `${id}: ${text}` : text)).join("\n");
  return { status: "needs_human", reason, waiting, messages: [new AIMessage(message)] };
}

export async function stopped(run: Run, { status, message, lifted }: Stop): Promise<Update> {
  const reason = run.redact(message);
  return { status, reason, waiting: await numbered(run, [{ kind: "stopped", text: reason, ...lifted }]) };
}
