import { AIMessage } from "@langchain/core/messages";
import { z } from "zod";
import type { Stop } from "../base/errors.js";
import { nextWaitNumber } from "../db/threads.js";
import type { Update, Waiting } from "../state.js";
import type { Run } from "./run.js";

export const MAX_NOTE_CHARS = 8000;
const MAX_NOTES = 100;

export const decisionSchema = z.object({
  id: z.string(),
  decision: z.enum(["approve", "reject", "answer", "continue"]),
  text: z.string().max(MAX_NOTE_CHARS).optional(),
});

/** A person's response to a `Waiting`. It is also the value that resumes the graph's interrupt. */
export type Decision = z.output<typeof decisionSchema>;

const ACCEPTED: Record<Waiting["kind"], Decision["decision"][]> = {
  plan: ["approve", "reject"],
  milestone: ["approve", "reject"],
  question: ["answer", "reject"],
  stuck: ["answer", "approve", "continue"],
  stopped: ["continue"],
};

/** Why this decision does not settle what is waiting, if it does not. */
export function misfit(waiting: Pick<Waiting, "id" | "kind">, { id, decision, text }: Decision): string | undefined {
  if (id !== waiting.id) return `"${id}" is not waiting. What waits is ${waiting.id} (${waiting.kind}).`;
  const accepted = ACCEPTED[waiting.kind];
  if (!accepted.includes(decision)) return `${id} (${waiting.kind}) takes ${accepted.join(" or ")}, not ${decision}.`;
  return decision === "answer" && !text?.trim() ? "An answer needs some text." : undefined;
}

const newId = async (run: Run, kind: Waiting["kind"]) => `${kind[0]}${await nextWaitNumber(run.lease)}`;

export async function waitFor(run: Run, reason: string, entry: Omit<Waiting, "id">): Promise<Update> {
  const waiting = { id: await newId(run, entry.kind), ...entry };
  await run.record({ kind: "stop", text: `needs_human (${waiting.id}): ${reason}` });
  return { status: "needs_human", reason, waiting: [waiting], messages: [new AIMessage(entry.text)] };
}

export async function stopped(run: Run, { status, message, raise }: Stop): Promise<Update> {
  const reason = run.redact(message);
  const id = await newId(run, "stopped");
  return { status, reason, waiting: [{ id, kind: "stopped", text: reason, ...(raise && { raise }) }] };
}

export const steer = (steering: string[], note: string): string[] =>
  [...new Set([...steering, note])].slice(-MAX_NOTES);
