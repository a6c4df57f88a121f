import { AIMessage } from "@langchain/core/messages";
import type { Stop } from "../base/errors.js";
import { clip } from "../base/text.js";
import { ONLY_WHAT_IS_DUE } from "../db/effects.js";
import type { Hold } from "../db/inbox.js";
import { takeWaitNumbers } from "../db/inbox.js";
import type { Using } from "../run/context.js";
import type { Need, PersonNeeded, Waiting } from "../run/waiting.js";
import { isDoubtAboutUndo } from "../run/waiting.js";
import type { State, Update } from "../state.js";

export async function withWaitingIds(run: Using<"lease">, needs: Need[]): Promise<Waiting[]> {
  const first = await takeWaitNumbers(run.lease, needs.length);
  return needs.map((need, index) => ({ ...need, id: `${need.kind[0]}${first + index}` }));
}

/** Stops the thread for a person. */
export async function waitFor(run: Using<"lease" | "record">, { reason, needs }: PersonNeeded): Promise<Update> {
  return waitOn(run, reason, await withWaitingIds(run, needs));
}

export function waitForHelp(run: Using<"lease" | "record">, reason: string, evidence: string): Promise<Update> {
  return waitFor(run, { reason, needs: [{ kind: "stuck", text: `${reason}\n${clip(evidence, 2000)}`.trimEnd() }] });
}

/** Like `waitFor`, but for entries that already have their ids. */
export async function waitOn(run: Using<"record">, reason: string, waiting: Waiting[]): Promise<Update> {
  await run.record({ type: "person_needed", waiting: waiting.map(({ id }) => id).join(", "), reason });
  const message = waiting.map(({ id, text }) => (waiting.length > 1 ? `${id}: ${text}` : text)).join("\n");
  return { status: "needs_human", reason, waiting, messages: [new AIMessage(message)] };
}

export async function stopped(run: Using<"lease" | "redact">, { status, message, resumption }: Stop): Promise<Update> {
  const reason = run.redact(message);
  return { status, reason, waiting: await withWaitingIds(run, [{ kind: "stopped", text: reason, ...resumption }]) };
}

/** Hands the thread to the compensator, which undoes any actions that it should and then ends the thread. */
export const cancelling = ({ effects }: State): Update => ({
  status: "running",
  reason: "",
  waiting: [],
  effects: { ...effects, undo: ONLY_WHAT_IS_DUE },
});

/** Whether a cancellation ends the thread's wait. It does not if the cancellation's own undo caused the wait. */
export function cancelsNow({ waiting: [first], effects }: State, hold: Hold | null): boolean {
  return (
    hold === "cancel" || (hold === "undo" && !isDoubtAboutUndo(first) && !(first?.kind === "stopped" && effects.undo))
  );
}
