import { isCancel, select, text } from "@clack/prompts";
import type { Waiting } from "../../run/waiting.js";
import { type Decision, MAX_NOTE_CHARS } from "../../status/decisions.js";
import type { ThreadStatus, WaitingStatus } from "../../status/describe.js";
import type { DecisionInput } from "../../threads/decide.js";
import { say } from "../output.js";
import { waitingText } from "./status.js";

const output = process.stderr;

const CHOICES: Partial<Record<Waiting["kind"], { message: string; yes: string; no: string }>> = {
  plan: { message: "Approve this plan?", yes: "Approve", no: "Reject, and say why" },
  milestone: { message: "Approve this milestone?", yes: "Approve", no: "Reject, and say why" },
  action: { message: "Make these calls?", yes: "Approve", no: "Reject, and say why" },
  in_doubt: { message: "What does the target show?", yes: "Yes, it happened", no: "No, try it again" },
  branch: { message: "Land the work here?", yes: "Approve", no: "Not now" },
  access: { message: "Allow this?", yes: "Allow it", no: "Refuse, and say why" },
  dispute: { message: "Drop this check?", yes: "Drop it", no: "Keep it, and say why" },
  stuck: { message: "How should it go on?", yes: "Try again", no: "Give a hint" },
};

const DISPUTE = { message: "Accept this change to a check?", yes: "Accept it" };
const UNDO = { yes: "It has been undone", no: "It has not, so try to undo it again" };

/** Prompts at the terminal for the decision that a thread awaits. Returns undefined if the person defers it. */
export async function askInPlace(status: ThreadStatus): Promise<DecisionInput | undefined> {
  const [{ id, kind, opinion, patch, undo }] = status.waiting as [WaitingStatus];
  // Several items may be waiting, so only the entries that the answer will cover are shown.
  const waiting = status.waiting.filter((entry) => (kind === "action" ? entry.kind === kind : entry.id === id));
  say(`\n${waitingText({ ...status, waiting })}\n`);
  const choices = CHOICES[kind] && { ...CHOICES[kind], ...(patch !== undefined && DISPUTE), ...(undo && UNDO) };
  if (!choices) return askForText(id, "answer", "Your answer");

  const choice = await select({
    output,
    message: choices.message,
    // A key that was pressed while the job ran must not send a payment, or accept a change to a check.
    initialValue: ["action", "in_doubt", "access", "dispute"].includes(kind) || opinion ? "later" : "yes",
    options: [
      { value: "yes", label: choices.yes },
      { value: "no", label: choices.no },
      { value: "later", label: "Decide later" },
    ],
  });
  if (choice !== "yes" && choice !== "no") return undefined;
  if (kind === "in_doubt") return { id, decision: choice === "yes" ? "happened" : "not_happened" };
  const shown = waiting.map((entry) => entry.id);
  if (choice === "yes") return { id: shown, decision: "approve" };
  if (kind === "branch") return undefined;
  if (kind === "stuck") return askForText(id, "answer", "Your hint");
  const rejection = await askForText(id, "reject", "What should be different?");
  return rejection && { ...rejection, id: shown };
}

async function askForText(id: string, decision: Decision["decision"], message: string): Promise<Decision | undefined> {
  const validate = (value = "") =>
    value.trim() && value.length <= MAX_NOTE_CHARS ? undefined : `Write 1 to ${MAX_NOTE_CHARS} characters.`;
  const answer = await text({ output, message, validate });
  return isCancel(answer) ? undefined : { id, decision, text: String(answer) };
}
