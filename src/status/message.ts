import { clip, inert, oneLine, wellFormedJson } from "../base/text.js";
import { formatCost } from "../budget/limits.js";
import type { Job } from "../job/schema.js";
import type { ThreadStatus } from "./describe.js";
import { handleOf, nextText } from "./next.js";

/* What a hook is sent. */

export type NotifyEvent = "stop" | "budget" | "pull_request";
type Format = NonNullable<NonNullable<Job["notify"]>["format"]>;

/** Discord takes no longer message. */
const MOST_CHARS = 2000;

const HEADLINES: Record<ThreadStatus["status"], string> = {
  complete: "is complete",
  needs_human: "needs you",
  halted: "has run out of budget",
  blocked: "is blocked",
  failed: "has failed",
  cancelled: "was cancelled",
  paused: "is paused",
  sleeping: "is asleep",
  running: "is running",
};

/** For a person with a phone: what stopped, why, and what to do. */
export function messageFor(status: ThreadStatus, event: NotifyEvent): string {
  const { reason, waiting, spent, goal, issue, pull_request, wake_at } = status;
  const asked = waiting
    .find(({ kind }) => kind !== "stopped")
    ?.text.replace(reason, "")
    .trim();
  const next = pull_request ? `Review it: ${pull_request}` : wake_at ? `It goes on at ${wake_at}.` : nextText(status);
  const lines = [
    `Longhaul: ${oneLine(handleOf(status), 60)} ${pull_request ? "has pushed its work" : HEADLINES[status.status]}. ${oneLine(reason, 400)}`,
    `Goal: ${oneLine(goal.split("\n\n", 1).join(), 150)}`,
    asked && clip(asked, 600),
    spent.cost !== null && `Spent: ${formatCost(spent.cost, spent.currency)}`,
    event !== "budget" && next,
    issue && status.status === "needs_human" && `  or: reply to its comment on issue ${issue}`,
  ];
  return inert(lines.filter(Boolean).join("\n")).slice(0, MOST_CHARS).toWellFormed();
}

export function formatOf(url: string): Format {
  const { hostname } = new URL(url);
  if (hostname === "hooks.slack.com") return "slack";
  if (/(^|\.)discord(app)?\.com$/.test(hostname)) return "discord";
  return hostname.startsWith("ntfy.") ? "ntfy" : "json";
}

/** In no format can a model's words mention anybody. */
export function bodyFor(format: Format, status: ThreadStatus, event: NotifyEvent): { type: string; body: string } {
  const text = messageFor(status, event);
  if (format === "ntfy") return { type: "text/plain; charset=utf-8", body: text };
  const forSlack = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const bodies = {
    slack: { text: forSlack, mrkdwn: false, unfurl_links: false, unfurl_media: false },
    // The flag keeps Discord from fetching the links in it.
    discord: { content: text, allowed_mentions: { parse: [] }, flags: 4 },
    json: { ...status, event, text },
  };
  return { type: "application/json", body: `${wellFormedJson(bodies[format])}\n` };
}
