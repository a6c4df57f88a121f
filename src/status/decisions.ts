import { z } from "zod";
import { anyObject } from "../job/fields.js";
import { describeProblem, problemsOf } from "../job/parse.js";
import { submissionSchema } from "../plan/revise.js";
import type { Approval } from "../run/turn.js";
import type { Waiting } from "../run/waiting.js";

export const MAX_NOTE_CHARS = 8000;

const note = z.string().max(MAX_NOTE_CHARS).optional();

export const decisionSchema = z.object({
  id: z.string(),
  decision: z.enum(["approve", "reject", "answer", "happened", "not_happened", "continue"]),
  text: note,
  /** With `approve`: an action's new arguments, or a new plan. */
  args: anyObject.optional(),
  /** Extends the decision to the whole batch. An approval rejects the ids listed here. */
  except: z.array(z.string()).optional(),
  /** With `except`: what is to become of each action of the batch, by its id. It overrides earlier decisions on them. */
  each: z.record(z.string(), z.object({ approved: z.boolean(), args: anyObject.optional(), text: note })).optional(),
  by: z.string().max(200).optional(),
  at: z.iso.datetime().optional(),
});

/** A person's response to a `Waiting`. It is also the value that resumes the graph's interrupt. */
export type Decision = z.output<typeof decisionSchema>;

const ACCEPTED: Record<Waiting["kind"], Decision["decision"][]> = {
  plan: ["approve", "reject"],
  milestone: ["approve", "reject"],
  action: ["approve", "reject"],
  question: ["answer", "reject"],
  in_doubt: ["happened", "not_happened"],
  branch: ["approve"],
  dispute: ["approve", "reject"],
  access: ["approve", "reject"],
  stuck: ["answer", "approve", "continue"],
  stopped: ["continue"],
};

/** Rejecting an undo leaves the action in place. */
const acceptedFor = ({ kind, undo }: { kind: Waiting["kind"]; undo?: boolean }): Decision["decision"][] =>
  undo ? [...ACCEPTED[kind], "reject"] : ACCEPTED[kind];

/** Each decision that fits, ready to be copied into a client that knows nothing of Longhaul. */
export const answersTo = (entry: Waiting): Decision[] =>
  acceptedFor(entry).map((decision) => ({
    id: entry.id,
    decision,
    ...((decision === "answer" || decision === "reject") && { text: "…" }),
  }));

/** What an amendment says to a thread that had stopped, if its owner says nothing more. */
export function decisionByAmendment({ id, kind }: Waiting): Decision {
  const by = "an amendment";
  if (kind === "plan")
    return { id, by, decision: "reject", text: "The job has been amended since. Plan for it as it is now." };
  if (kind === "question")
    return { id, by, decision: "answer", text: "I have amended the job. Ask again if that is no answer." };
  return { id, by, decision: "continue" };
}

/** What a decision says of each entry that it covers. With `except`, that is every action if it names one. */
export function oneByOne(
  waiting: Waiting[],
  { except, ...decision }: Decision,
): { entry: Waiting; decision: Decision }[] {
  const isBatch = except !== undefined && waiting.some(({ id, kind }) => id === decision.id && kind === "action");
  return waiting
    .filter(({ id, kind }) => (isBatch ? kind === "action" : id === decision.id))
    .map((entry) => ({
      entry,
      decision: { ...decision, id: entry.id, decision: except?.includes(entry.id) ? "reject" : decision.decision },
    }));
}

/** What a decision that covers this id says of it. */
export function verdictOn(id: string, { decision, except, each, args, text }: Decision): Approval {
  const approved = decision !== "reject" && !except?.includes(id);
  return each?.[id] ?? { approved, ...(args && { args }), ...(text && { text }) };
}

/** Those that such a decision could be about. */
export const takingDecision = (waiting: Waiting[], decision: Decision["decision"]): Waiting[] =>
  waiting.filter((entry) => acceptedFor(entry).includes(decision));

/** Why this decision does not settle anything that is waiting, if it does not. */
export function problemWith(waiting: Waiting[], { id, decision, text, args, except }: Decision): string | undefined {
  const unknownId = [id, ...(except ?? [])].find((named) => !waiting.some((entry) => entry.id === named));
  const entry = waiting.find((each) => each.id === id);
  if (!entry || unknownId !== undefined) {
    const others = waiting.map((each) => `${each.id} (${each.kind})`).join(", ");
    return `"${unknownId}" is not waiting. ${others ? `What waits is ${others}.` : "Nothing is."}`;
  }
  const accepted = acceptedFor(entry);
  if (!accepted.includes(decision)) return `${id} (${entry.kind}) takes ${accepted.join(" or ")}, not ${decision}.`;
  if (decision === "answer" && !text?.trim()) return "An answer needs some text.";
  if (except?.length && (decision !== "approve" || entry.kind !== "action"))
    return "Exceptions go with approving actions.";
  if (!args) return undefined;

  if (decision !== "approve" || !["action", "plan"].includes(entry.kind))
    return "An edit goes with approving an action or a plan.";
  if (except && waiting.length > 1) return "An edit changes one action. Name it by its id.";
  const plan = entry.kind === "plan" ? submissionSchema.safeParse(args, { reportInput: true }) : undefined;
  return plan?.error && problemsOf(plan.error.issues, {}).map(describeProblem).join("\n");
}
