import { Stop } from "../base/errors.js";
import { clip } from "../base/text.js";
import { prefixOf } from "../context/conversation.js";
import { planCut } from "../context/cut.js";
import { addReceipts, receiptsIn } from "../context/knowledge.js";
import { promptOf } from "../context/messages.js";
import { digestOf, summarizerPrompt } from "../context/prompts/summarizer.js";
import { blanked, withoutRefused } from "../context/set-aside.js";
import type { Entry } from "../db/entries.js";
import { frameOf } from "../executors/frames.js";
import { ask } from "../model-calls/ask.js";
import { estimateTokens, picturesOf, pictureTokens } from "../models/sizes.js";
import { currentMilestone } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";

/** The newest turns may keep this share of the window's free space. The rest is left for new turns. */
const KEPT_SHARE = 0.25;
const SUMMARIZER_TRIES = 2;

/** Folds old turns into the knowledge block, when the window is full and after each milestone. */
export async function compactor(state: State, run: RunContext): Promise<Update> {
  const { fold, ...window } = state.window;
  const entries = withoutRefused(await run.transcript.read(window));
  const frame = frameOf(state, run);
  const sizes = run.sizes(frame.role);
  // Leaves room for the knowledge block to grow to its bound.
  const fixed =
    estimateTokens(promptOf(prefixOf(frame), [])) + Math.max(0, sizes.proseChars - state.knowledge.prose.length) / 3;
  const cut =
    typeof fold === "object"
      ? entries.findLastIndex(({ kind }) => kind !== "note") + 1
      : planCut(entries, (sizes.limitTokens - fixed) * KEPT_SHARE, sizes.ceilingTokens - fixed);
  if (cut === 0) return { window };

  const [folded, kept] = [entries.slice(0, cut), entries.slice(cut)];
  const { summary, refused } = run.hasOwnModel ? await summarize(state, run, folded, sizes.proseChars) : {};
  // A digest quotes the turns, so it would carry text that the provider refused into every later prompt.
  const quotable = refused ? folded.map(blanked) : folded;
  const milestone = typeof fold === "object" ? fold.milestone : (currentMilestone(state.plan)?.id ?? "");
  const knowledge = {
    ...addReceipts(state.knowledge, receiptsIn(folded), milestone, sizes),
    prose: summary ? clip(summary, sizes.proseChars) : digestOf(state.knowledge.prose, quotable, sizes.proseChars),
  };
  const pictures = kept.flatMap(picturesOf);
  const { steered: _nowInTheOpening, ...rest } = {
    ...window,
    length: kept.length,
    pictures: pictures.length || undefined,
  };
  const prompt = promptOf(prefixOf(frameOf({ ...state, knowledge, window: rest }, run)), kept);
  const tokens = estimateTokens(prompt) + pictureTokens(pictures);
  await run.record({ type: "compacted", messages: cut, summarized: Boolean(summary), tokens });
  return { knowledge, window: { ...rest, tokens } };
}

/**
 * If the summarizer fails, the job continues without a summary. Only a safety stop, or a stop that would end every
 * other call too, is thrown.
 */
async function summarize(
  state: State,
  run: RunContext,
  entries: Entry[],
  proseChars: number,
): Promise<{ summary?: string; refused?: boolean }> {
  for (let attempt = 0; attempt < SUMMARIZER_TRIES; attempt++) {
    const prompt = summarizerPrompt(state, entries, proseChars, run.sizes("summarizer").ceilingTokens * 2.5);
    try {
      const answer = await ask(run, "summarizer", prompt, SUMMARIZER_TRIES - attempt);
      if (answer.kind === "answer" && answer.text.trim()) return { summary: answer.text.trim() };
      if (answer.kind === "rejected" || answer.kind === "filtered") {
        await run.record({ type: "summarizer_failed", problem: answer.message });
        return { refused: true };
      }
    } catch (error) {
      if (!(error instanceof Stop) || ["halted", "paused", "cancelled"].includes(error.status)) throw error;
      if (error.resumption.safety) throw error;
      await run.record({ type: "summarizer_failed", problem: error.message });
      return {};
    }
  }
  return {};
}
