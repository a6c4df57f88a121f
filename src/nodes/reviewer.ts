import { stopped } from "../attempts/stops.js";
import { Stop } from "../base/errors.js";
import { describeSuppression } from "../checks/suppressions.js";
import { converse } from "../context/conversation.js";
import { notes } from "../context/prompts/notes.js";
import { LAST_REVIEW_REPLY, reviewerOpening } from "../context/prompts/reviewer.js";
import { appendNote, fitForPrompt, type Window } from "../context/window.js";
import { readingTools, runReadingCalls } from "../executors/reading.js";
import { refusedCall } from "../model-calls/ask.js";
import { estimateTokens } from "../models/sizes.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";
import { filesOf } from "../state-access.js";
import { submitVerdict } from "../tools/control.js";
import { recallTool } from "../tools/recall.js";

const MAX_REPLIES = 30;
/** How many more replies a reviewer gets once it has been told to decide. */
const LAST_REPLIES = 3;
/** A diff up to this share of the window is shown whole. The reviewer reads a longer diff through its handle. */
const DIFF_SHARE = 0.6;

/** One model call of the review, with the read-only calls of its reply. The verifier acts on the verdict. */
export async function reviewer(state: State, run: RunContext): Promise<Update> {
  const { review } = state;
  if (!review) return {};
  if (review.replies >= MAX_REPLIES + LAST_REPLIES) {
    const stop = new Stop(
      "blocked",
      `The reviewer, ${run.model("judge").name}, gave no verdict in ${review.replies} replies.`,
    );
    return { review: { ...review, window: NO_TURNS, replies: 0 }, ...(await stopped(run, stop)) };
  }
  const last = review.replies >= MAX_REPLIES;
  // The reviewer gets no `recall`, which would show it what the executor said.
  const tools = readingTools(run).filter((tool) => tool !== recallTool);
  const frame = {
    role: "judge" as const,
    opening: reviewerOpening(state),
    steering: state.steering,
    tools: [...tools, submitVerdict],
    reminder: last || review.window.fold ? LAST_REVIEW_REPLY : undefined,
  };
  const begun =
    review.window.length > 0
      ? review.window
      : await withSuppressions(state, run, await withDiff(state, run, review.window));
  const { window: replied, answer, refusal } = await converse(run, frame, begun);
  if (refusal) throw refusedCall(run.model("judge"), refusal);
  // The prompt was too long, and the provider's limit is known by now. Restart the review with less of the diff.
  if (!answer) return { review: { ...review, window: NO_TURNS, replies: review.replies + 1 } };

  const whyStopReading = ({ fold }: Window) => (last || fold ? LAST_REVIEW_REPLY : undefined);
  const reader = { role: frame.role, tools, submission: submitVerdict, whyStopReading };
  let { window, submitted } = await runReadingCalls(run, reader, replied, answer.calls);
  if (submitted)
    return { review: { ...review, window, verdict: { ...submitted, reason: run.redact(submitted.reason) } } };
  if (answer.calls.length === 0) window = await appendNote(run, window, notes.noCall(submitVerdict.name));
  return { review: { ...review, window, replies: review.replies + 1 } };
}

/** A review's turns are on a chain of their own, which the executor's `recall` does not search. */
export const NO_TURNS: Window = { head: null, length: 0, tokens: 0, limit: 0 };

async function withSuppressions(
  { checking: { suppressions = [] } }: State,
  run: RunContext,
  window: Window,
): Promise<Window> {
  return suppressions.length > 0
    ? appendNote(run, window, notes.suppressions(suppressions.map(describeSuppression)))
    : window;
}

async function withDiff(state: State, run: RunContext, window: Window): Promise<Window> {
  const { baseline, snapshot } = filesOf(state);
  const { trees } = run.checkout;
  const patch = (await trees.patch(baseline, snapshot)) || "No file was changed.";
  if (estimateTokens([patch]) <= run.sizes("judge").limitTokens * DIFF_SHARE) return appendNote(run, window, patch);
  const listing = (await trees.diff(baseline, snapshot)).map(({ status, path }) => `${status} ${path}`).join("\n");
  const parts = [await fitForPrompt(run, "judge", listing), await fitForPrompt(run, "judge", patch)];
  return appendNote(run, window, parts.join("\n\n"));
}
