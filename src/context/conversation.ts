import type { Entry, Logged, Note, Reply, Signed } from "../db/entries.js";
import { ask, type Unanswered } from "../model-calls/ask.js";
import type { Answer, Prompt } from "../models/chat.js";
import { picturesIn } from "../models/pictures.js";
import { byteSize, pictureTokens } from "../models/sizes.js";
import type { RunContext, Using } from "../run/context.js";
import { type Signature, specOf } from "../tools/tool.js";
import { tooManyFor } from "../tools/toolbox.js";
import { digestOfPrefix, type Prefix, prefixAsStored, promptOf } from "./messages.js";
import { notes } from "./prompts/notes.js";
import type { Opening } from "./prompts/shared.js";
import { suspects } from "./set-aside.js";
import { append, type Window } from "./window.js";

/** A prompt without its live turns. */
export interface Frame {
  role: Reply["role"];
  opening: Opening;
  tools: Signature[];
  /**
   * A note meant for this step alone. It is saved with the turns, because removing it would invalidate later replies'
   * signatures.
   */
  reminder?: string;
  /** The owner's notes, which are never set aside. */
  steering: string[];
}

export interface Conversed {
  window: Window;
  /** If both this and `refusal` are missing, the prompt was too long, and `window.fold` asks for a compaction. */
  answer?: Answer;
  /** Set if the provider refuses the prompt, whichever of its live turns are set aside. */
  refusal?: Unanswered;
}

export const prefixOf = ({ opening, tools }: Frame): Prefix => ({ ...opening, tools: tools.map(specOf) });

/** Gets one reply to the live turns. If the provider refuses the prompt, parts are set aside until it is accepted. */
export async function converse(run: RunContext, frame: Frame, window: Window): Promise<Conversed> {
  const { role } = frame;
  const surplus = tooManyFor(run.model(role).provider, frame.tools);
  const prefix = prefixOf({ ...frame, tools: frame.tools.filter((tool) => !surplus.includes(tool)) });
  const turns = await run.transcript.read(window);
  // After a reply without a call, a call is required: a small model that only describes its calls ignores reminders.
  const insist = turns.findLast((entry) => entry.kind === "reply")?.calls.length === 0;
  const reminders: Note[] = frame.reminder ? [{ kind: "note", text: frame.reminder }] : [];
  const attempt = async (added: Note[]) => {
    const prompt = { ...promptOf(prefix, [...turns, ...added.map(unsaved)]), insist };
    return { added, prompt, outcome: await ask(run, role, prompt) };
  };

  let last = await attempt(reminders);
  const first = last.outcome;
  if (isRefusal(first)) {
    await run.record({ type: "turn_refused", role, problem: first.message });
    for (const remedy of retryNotes(run, turns, first, frame.steering)) {
      last = await attempt([remedy, ...reminders]);
      if (!isRefusal(last.outcome)) break;
    }
    if (isRefusal(last.outcome)) return { window, refusal: first };
  }

  const { added, prompt, outcome } = last;
  const limit = run.sizes(role).limitTokens;
  if (outcome.kind !== "answer") return { window: { ...window, tokens: leastTokens(prompt), limit, fold: "full" } };

  let grown = window;
  for (const note of added) grown = await append(run, grown, note);
  const tokens = Math.max(leastTokens(prompt), outcome.usage?.input ?? 0);
  const reply = await replyEntry(run, role, outcome, prefix, grown.length);
  return { window: await append(run, { ...grown, tokens, limit }, reply), answer: outcome };
}

const isRefusal = (outcome: Answer | Unanswered): outcome is Unanswered =>
  outcome.kind === "rejected" || outcome.kind === "filtered";

/** A note is saved only once a prompt with it has been answered, so a wrong guess leaves nothing set aside. */
const unsaved = (note: Note): Logged<Note> => ({ ...note, id: 0, at: "" });

/**
 * A lower bound on a prompt's tokens. A server that drops old messages, or counts only what it had not cached, reports
 * too few.
 */
const leastTokens = (prompt: Prompt) => Math.ceil(byteSize(prompt) / 4) + pictureTokens(picturesIn(prompt));

/**
 * The notes to try a refused prompt with, in order. A filter may have objected only to the reply, so the first try sets
 * nothing aside.
 */
function retryNotes(
  run: Using<"redact">,
  turns: Logged<Entry>[],
  { kind, message }: Unanswered,
  steering: string[],
): Note[] {
  const guesses = suspects(turns, message, steering).map(
    (setAside): Note => ({
      kind: "note",
      text: setAside.length > 0 ? notes.setAside : notes.reasoningSetAside,
      setAside,
    }),
  );
  return kind === "filtered" ? [{ kind: "note", text: notes.filtered(run.redact(message)) }, ...guesses] : guesses;
}

async function replyEntry(
  run: Using<"ledger" | "model" | "transcript">,
  role: Reply["role"],
  answer: Answer,
  prefix: Prefix,
  length: number,
): Promise<Reply> {
  const { text, calls, signed } = answer;
  // A prefix changes only at a compaction or a new milestone, so keeping every prompt costs one row now and then.
  const frame = await run.transcript.savePrefix(prefixAsStored(prefix));
  const blocks = signed?.blocks.map((block): Signed["blocks"][number] =>
    block.type === "call" ? { type: "call", extra: block.extra } : block,
  );
  return {
    kind: "reply",
    role,
    step: run.ledger.spent.steps,
    text,
    calls,
    cutOff: answer.cutOff || undefined,
    model: run.model(role).name,
    prompt: { frame, length },
    signed: signed && blocks && { author: signed.author, prefix: digestOfPrefix(prefix), blocks },
  };
}
