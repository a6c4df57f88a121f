import { oneLine } from "../../base/text.js";
import type { Check } from "../../job/checks.js";
import type { Job } from "../../job/schema.js";
import type { Improvement } from "../../plan/improvement.js";
import type { Milestone } from "../../plan/milestone.js";
import { ancestors, currentMilestone, describeCheck, inReadingOrder, type Plan } from "../../plan/plan.js";
import type { Knowledge } from "../knowledge.js";

/** The part of a thread's state that prompts are made from. */
export interface Situation {
  job: Job;
  steering: string[];
  plan: Plan;
  knowledge: Knowledge;
  improvements: Record<string, Improvement>;
}

/** What a prompt starts with: the system prompt, and the first message. */
export interface Opening {
  system: string;
  brief: string;
}

export const sections = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join("\n\n");

export const bullets = (items: string[]): string => items.map((item) => `- ${item}`).join("\n");

export const checkList = (heading: string, checks: Check[]): string | false =>
  checks.length > 0 && `${heading}\n${bullets(checks.map(describeCheck))}`;

/** Rules, then the goal and the owner's notes word for word. Every role's prompt starts with this. */
export function systemText(rules: string, { job, steering }: Situation): string {
  return sections(rules, `# Goal\n${job.goal}`, steering.length > 0 && `# From the owner\n${bullets(steering)}`);
}

const SHOWN_BEHIND = 5;
const SHOWN_AHEAD = 10;

/** The milestones around the current one. */
export function outline(plan: Plan): string {
  const milestones = inReadingOrder(plan);
  const open = milestones.indexOf(currentMilestone(plan) as Milestone);
  const at = open === -1 ? milestones.length : open;
  const from = Math.max(0, at - SHOWN_BEHIND);
  const later = milestones.length - at - SHOWN_AHEAD;
  const lines = milestones.slice(from, at + SHOWN_AHEAD).map(({ id, title, status, summary, parent }) => {
    return `${"  ".repeat(ancestors(plan, { parent }).length)}- [${status === "done" ? "x" : " "}] ${id}: ${title}${summary ? ` (${oneLine(summary, 160)})` : ""}`;
  });
  return [from > 0 && `(${from} earlier ones are done)`, ...lines, later > 0 && `(${later} more follow)`]
    .filter(Boolean)
    .join("\n");
}
