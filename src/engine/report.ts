import { oneLine, plural } from "../base/text.js";
import { bullets, sections } from "../context/prompts/shared.js";
import type { Query } from "../db/database.js";
import type { Event } from "../db/entries.js";
import { readEvents } from "../db/transcript.js";
import { formatDuration } from "../job/units.js";
import { formatCost } from "../ledger/budget.js";
import { describeEffect, type Effect, recentEffects } from "../ledger/effects.js";
import { readSpent, spendByRole } from "../ledger/spend.js";
import { describeItems } from "../plan/items.js";
import { describeCheck, finalChecks, inReadingOrder, protectedPatterns } from "../plan/plan.js";
import type { State } from "../state.js";

const MAX_EVENTS = 20;
const MAX_ACTIONS = 200;

const section = (title: string, body: string | string[] | undefined): string | false =>
  body !== undefined && body.length > 0 && `## ${title}\n\n${Array.isArray(body) ? bullets(body) : body}`;

/** Indented, as no text can close that kind of Markdown code block. */
const verbatim = (text: string) => text.replace(/^/gm, "    ");

/** A thread's report in Markdown. It comes from Longhaul's records: nothing in it rests on the model's word. */
export async function buildReport(query: Query, thread: string, state: State, currency: string): Promise<string> {
  const { job, plan, status, reason } = state;
  const events = (kind: Event["kind"], limit = MAX_EVENTS) => readEvents(query, thread, kind, limit);
  const lines = async (kind: Event["kind"]) => [...new Set((await events(kind)).map(({ text }) => oneLine(text, 400)))];

  const milestones = inReadingOrder(plan).map(({ id, title, status, attempts, items }) => {
    const tries = attempts > 0 ? ` (${plural(attempts, "attempt")})` : "";
    return `[${status === "done" ? "x" : " "}] ${id}: ${title}${tries}${items ? `. ${describeItems(items)}` : ""}`;
  });
  const { checks, author } = finalChecks(job, plan);
  const verdict = status === "complete" ? "passed" : "have not passed";
  const deciding = `These are the ${author}'s checks, and they ${verdict}.\n\n${bullets(checks.map(describeCheck))}`;
  const protect = protectedPatterns(job, plan);
  const [failure] = status === "complete" ? [] : await events("check_failed", 1);
  const changed = (await events("stop")).findLast(({ detail }) => detail)?.detail;
  const restores = (await events("restore", 5)).map(({ text, detail }) => `${oneLine(text, 300)}\n  \`${detail}\``);

  return sections(
    `# ${status}: ${oneLine(job.goal, 100)}`,
    reason,
    section("Milestones", milestones),
    checks.length > 0 && section("Final checks", deciding),
    plan.milestones.length > 0 &&
      `Protected files: ${protect.map((pattern) => `\`${pattern}\``).join(", ") || "none"}.`,
    section("Last failing check", failure && `${failure.text}\n\n${verbatim(failure.detail ?? "")}`),
    !!state.delivery && `The work is on the branch \`${state.delivery.branch}\`.`,
    section("Actions outside the workspace", await actionLines(query, thread)),
    section("Opinions, which are not proof", await lines("opinion")),
    section("Decisions", await lines("decision")),
    section("Tampering", await lines("tampering")),
    section("Checks that may prove little", await lines("weak_check")),
    section("Setbacks", await lines("setback")),
    section("Changed files", changed && verbatim(changed)),
    section("Files put back, and how to recover what they replaced", restores),
    section("Spend", await spendLines(query, thread, currency)),
  );
}

async function spendLines(query: Query, thread: string, currency: string): Promise<string[]> {
  const { steps, timeMs } = await readSpent(query, thread);
  const byRole = (await spendByRole(query, thread)).map(({ role, model, calls, unsettled, tokens, cost }) => {
    const price = cost === null ? "price unknown" : formatCost(cost, currency);
    const lost = unsettled > 0 ? ` (${plural(unsettled, "lost call")} charged at the reserved amount)` : "";
    return `${role}, ${model}: ${plural(calls, "call")}, ${plural(tokens, "token")}, ${price}${lost}`;
  });
  return [`${plural(steps, "step")} in ${formatDuration(Math.ceil(timeMs / 1000) * 1000)}`, ...byRole];
}

const STANDING: Record<Effect["state"], string> = {
  done: "done",
  undone: "undone",
  failed: "failed",
  intent: "outcome unknown",
  doubt: "outcome unknown",
};

async function actionLines(query: Query, thread: string): Promise<string[]> {
  const effects = await recentEffects(query, thread, MAX_ACTIONS);
  const listed = await readEvents(query, thread, "dry_run", MAX_ACTIONS);
  const lines = [
    ...effects.map((effect) => `${STANDING[effect.state]}: ${describeEffect(effect)}`),
    ...listed.map(({ text }) => text),
  ];
  return lines.length < MAX_ACTIONS ? lines : [`These are the newest ${MAX_ACTIONS}. The log has them all.`, ...lines];
}
