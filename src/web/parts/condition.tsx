import type { Summary } from "../../threads/views/thread.js";
import { moment, span } from "../format.js";

/** Each condition has a shape and a word as well as a colour. */
const CONDITIONS = {
  running: ["●", "Working"],
  needs_human: ["◆", "Needs you"],
  stuck: ["▲", "Stuck"],
  dead: ["✕", "Dead"],
  sleeping: ["☾", "Sleeping"],
  halted: ["■", "Out of budget"],
  blocked: ["■", "Blocked"],
  failed: ["■", "Failed"],
  paused: ["‖", "Paused"],
  complete: ["✓", "Complete"],
  cancelled: ["–", "Cancelled"],
} as const;

export function conditionOf({ status, crashed, waiting }: Summary): keyof typeof CONDITIONS {
  if (crashed) return "dead";
  if (status === "running" && waiting.length > 0) return "needs_human";
  return waiting[0]?.kind === "stuck" ? "stuck" : status;
}

export const isOver = ({ status }: Summary) => status === "complete" || status === "cancelled";
export const needsPerson = (thread: Summary) =>
  ["needs_human", "stuck", "halted", "blocked", "failed"].includes(conditionOf(thread));

export function Condition({ of }: { of: Summary }) {
  const condition = conditionOf(of);
  const [shape, word] = CONDITIONS[condition];
  return (
    <span class={`badge ${condition}`}>
      <span aria-hidden="true">{shape}</span> {word}
    </span>
  );
}

export function progressOf(thread: Summary): string {
  const since = span(thread.seconds_since_progress * 1000);
  const verified = thread.milestones.some(({ status, items }) => status === "done" || items?.done);
  return verified ? `last verified ${since} ago` : `nothing verified in ${since}`;
}

export const reasonOf = ({ reason, wake_at, outage }: Summary) => {
  if (outage) return "Its provider is failing, and it is waiting that out.";
  return wake_at ? `${reason} It wakes on ${moment(wake_at)}.` : reason;
};
