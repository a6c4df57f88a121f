import { describeEffect } from "../actions/describe.js";
import { messageOf } from "../base/errors.js";
import { code, oneLine, plural } from "../base/text.js";
import { cacheShare, describeReserved, formatCost } from "../budget/limits.js";
import { describeTests } from "../check-results/test-results.js";
import { landsIn } from "../checkout/location.js";
import { describeChange } from "../checkout/snapshots/trees.js";
import { sections } from "../context/prompts/shared.js";
import { type Branch, forkedFrom, readBranch } from "../db/branches.js";
import type { Query } from "../db/database.js";
import { type Effect, effectsInDoubt, recentEffects } from "../db/effects.js";
import { lastFolder } from "../db/folders.js";
import { readEvents, readSome, wholeThread } from "../db/log.js";
import { inheritedSpend, spendByRole } from "../db/spend.js";
import { findThread } from "../db/threads.js";
import type { EventKind, WordedEvent } from "../events/events.js";
import { weakerWithLogin } from "../job/executors.js";
import { settingsOf } from "../job/settings.js";
import { formatDuration } from "../job/units.js";
import { describeItems } from "../plan/items.js";
import { isGroup, itemsOf, type Milestone } from "../plan/milestone.js";
import { describePatterns, finalChecks, inReadingOrder } from "../plan/plan.js";
import type { State } from "../state.js";
import { readStanding } from "./checks.js";
import type { ThreadStatus } from "./describe.js";
import { openTrees } from "./files.js";
import { improvementSection } from "./improvements.js";
import { itemSection } from "./items.js";
import type { Report, Section } from "./markdown.js";
import type { Reader } from "./read.js";
import { withoutPlaceholders } from "./titles.js";
import { trustLines } from "./trust.js";

const MAX_EVENTS = 50;
const MAX_RESTORES = 5;
const MAX_ACTIONS = 200;
const MAX_FILES = 200;

type Part = Section | false | "" | undefined | null;

/**
 * A thread's report, which begins with what its owner asks first. It comes from Longhaul's records, and where it quotes
 * the model it says so. The work is that of the present branch. Decisions, actions and spend are of the whole thread,
 * as no rewind takes them back.
 */
export async function readReport(reader: Reader, saved: State, current: ThreadStatus): Promise<Report> {
  const { query } = reader.db;
  const { thread, status, reason, summary, follows } = current;
  const state = { ...saved, status, reason };
  const { job, plan } = state;
  const [present, whole] = [await readBranch(query, thread), wholeThread(thread)];
  const listed = (title: string, branch: Branch, kind: EventKind, word = plainly, limit = MAX_EVENTS) =>
    eventSection(query, { title, branch, kind, word, limit });
  const files = await fileSections(reader, thread, state);
  const { withoutSandbox } = settingsOf(await findThread(query, thread));

  const all: Part[] = [
    { text: reason },
    withoutSandbox && {
      text: `Commands ran without a sandbox, as ${withoutSandbox}. They could reach all that you can, and this report shows only what they did in the workspace.`,
    },
    { text: weakerWithLogin(job) },
    follows && { text: `It follows thread ${follows}, whose work is in that thread's report.` },
    summary && {
      title: "The model's closing words",
      text: "This is its own account, which nothing has checked.",
      verbatim: summary,
    },
    { title: "What needs you", verbatim: await needs(query, current) },
    ...(current.improvements ?? []).map(improvementSection),
    files.changed,
    state.delivery && { text: `The work is on the branch ${code(state.delivery.branch)}.` },
    current.checkout &&
      state.files?.snapshot !== state.files?.baseline &&
      !current.improvements &&
      landsIn(state.job) && {
        text: `The work has not landed in your folder. It is in ${code(current.checkout)}, and you can apply it to your folder while the thread is stopped.`,
      },
    { title: "Spend", items: await spendLines(query, current) },
    { title: "Milestones", checklist: inReadingOrder(plan).map((milestone) => milestoneItem(milestone, summary)) },
    ...(await checkSections(query, present, state)),
    status !== "complete" && (await lastFailure(query, present)),
    { title: "Actions outside the workspace", items: await actionLines(query, thread) },
    await listed("Opinions, which are not proof", present, "opinion"),
    await listed("Decisions", whole, "decision", withDetail),
    await listed("Tampering", present, "tampering"),
    await listed("Checks that may prove little", present, "weak_check"),
    await listed("Races and stronger models", present, "turn"),
    await listed("Failed attempts", present, "setback"),
    await listed(
      "What has landed in your folder, and how to get what it replaced",
      whole,
      "landing",
      withCommand,
      MAX_RESTORES,
    ),
    await listed("Files put back, and how to recover what they replaced", whole, "restore", withCommand, MAX_RESTORES),
    await listed("Ignored and large files, and how to get your versions", whole, "safety_copy", withCommand),
    await listed("Items that had to be redone", present, "clash"),
    await itemSection(query, present, current),
    files.original,
  ];
  return {
    title: `${status}: ${oneLine(job.goal, 100)}`,
    sections: all.flatMap((part) =>
      part && (part.text || part.items?.length || part.checklist?.length || part.verbatim) ? part : [],
    ),
  };
}

const plainly = ({ text }: WordedEvent) => oneLine(text, 400);
const withDetail = (event: WordedEvent) => plainly(event) + (event.detail ? `\n${event.detail}` : "");
const withCommand = ({ text, detail }: WordedEvent) => oneLine(text, 300) + (detail ? `\n${code(detail)}` : "");

interface Listing {
  title: string;
  branch: Branch;
  kind: EventKind;
  word(event: WordedEvent): string;
  limit: number;
}

async function eventSection(query: Query, { title, branch, kind, word, limit }: Listing): Promise<Section> {
  const { events, total } = await readSome(query, branch, kind, limit);
  const times = new Map<string, number>();
  for (const line of events.map(word)) times.set(line, (times.get(line) ?? 0) + 1);
  const items = [...times].map(([line, count]) =>
    count > 1 && kind === "setback" ? `${line} (${count} times)` : line,
  );
  return {
    title,
    items,
    ...(total > limit && { text: `These are the newest ${limit} of ${total}. The log has them all.` }),
  };
}

async function needs(query: Query, { thread, status, waiting }: ThreadStatus): Promise<string> {
  const lines = waiting.flatMap(({ id, kind, text, raise, item }) => {
    if (kind !== "stopped") return `${id}${item ? ` (${item})` : ""}: ${text}`;
    return status === "sleeping" ? [] : `Resume it${raise ? `, with a higher budget such as ${raise}` : ""}.`;
  });
  const inDoubt = status === "running" || waiting[0]?.kind === "in_doubt" ? [] : await effectsInDoubt(query, thread);
  return [...lines, ...inDoubt.map((effect) => `Find out whether this happened: ${describeEffect(effect)}`)].join("\n");
}

async function fileSections(
  reader: Reader,
  thread: string,
  { files }: State,
): Promise<{ changed?: Part; original?: Part }> {
  if (!files) return {};
  const title = "Changed files";
  try {
    const trees = await openTrees(reader, thread, [files.baseline, files.snapshot]);
    const changes = await trees.review(files.baseline, files.snapshot);
    const lines = changes.slice(0, MAX_FILES).map(describeChange);
    if (changes.length > MAX_FILES) lines.push(`and ${changes.length - MAX_FILES} more, which the thread's diff lists`);
    const first = changes.length > 0 && (await lastFolder(reader.db.query, thread))?.first;
    return {
      changed: { title, verbatim: lines.join("\n") || "none" },
      original: first && {
        text: `To get the files as they were before the work: ${code(trees.git.commandToGet(first))}`,
      },
    };
  } catch (error) {
    // A full disk may be what stopped the thread, and its report is still wanted.
    return { changed: { title, text: `They cannot be listed. ${messageOf(error)}` } };
  }
}

/** @param closingWords They have a section of their own. */
function milestoneItem(milestone: Milestone, closingWords = "") {
  const { id, title, status, attempts, summary } = milestone;
  const items = itemsOf(milestone);
  const tries = attempts > 0 ? ` (${plural(attempts, "attempt")})` : "";
  const quoted = status === "done" && summary && !isGroup(milestone) && summary !== oneLine(closingWords, 500);
  const more = items ? `. ${describeItems(items)}` : "";
  return {
    done: status === "done",
    text: `${id}: ${withoutPlaceholders(title)}${tries}${more}${quoted ? `\nThe model said: ${code(summary)}` : ""}`,
  };
}

async function checkSections(query: Query, present: Branch, state: State): Promise<Part[]> {
  const { job, plan, status } = state;
  const { checks } = await readStanding(query, present, state);
  const verdict = status === "complete" ? "passed" : "have not passed";
  return [
    checks.length > 0 && {
      title: "Final checks",
      text: `These are the ${finalChecks(job, plan).author}'s checks, and they ${verdict}.`,
      items: checks.map(({ check, result, evidence }) => {
        const line = status === "complete" ? check : `${result}: ${check}`;
        // What a command printed when it passed tells little.
        return evidence && (result === "failed" || !check.startsWith("run "))
          ? `${line}\n${code(oneLine(evidence, 300))}`
          : line;
      }),
    },
    plan.milestones.length > 0 && {
      text: `Protected files: ${describePatterns(job, plan, code).join(", ") || "none"}.`,
    },
    checks.length > 0 && { title: "How far to trust this", items: trustLines(state) },
    {
      title: "Tests",
      items: state.checking.tests.map((summary) => [summary.check, ...describeTests(summary)].join("\n")),
    },
  ];
}

async function spendLines(query: Query, { thread, status, steps, spent, reserved }: ThreadStatus): Promise<string[]> {
  const priced = (cost: number | null) => (cost === null ? "price unknown" : formatCost(cost, spent.currency));
  const byRole = (await spendByRole(query, thread, status === "running")).map((line) => {
    const { role, model, calls, unsettled, tokens, cost } = line;
    const cached = line.cachedTokens > 0 ? `, ${cacheShare(line.cachedTokens, line.inputTokens)}` : "";
    const lost = unsettled > 0 ? ` (${plural(unsettled, "lost call")} charged at the reserved amount)` : "";
    return `${role}, ${model}: ${plural(calls, "call")}, ${plural(tokens, "token")}, ${priced(cost)}${cached}${lost}`;
  });
  const inherited = (await forkedFrom(query, thread)) && (await inheritedSpend(query, thread));
  const time = formatDuration(Math.ceil(spent.time_ms / 1000) * 1000);
  return [
    `In all: ${priced(spent.cost)}, ${plural(spent.tokens, "token")}`,
    `${plural(steps, "step")} in ${time}, with ${cacheShare(spent.cached_tokens, spent.input_tokens)}`,
    ...(inherited
      ? [
          `Before the fork: ${priced(spent.cost === null ? null : inherited.cost)}, ${plural(inherited.tokens, "token")}`,
        ]
      : []),
    ...byRole,
    ...(reserved ? [describeReserved(reserved, spent.currency)] : []),
  ];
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

async function lastFailure(query: Query, present: Branch): Promise<Part> {
  const [failure] = (await readSome(query, present, "check_failed", 1)).events;
  if (!failure) return undefined;
  const restores = (await readSome(query, present, "restore", MAX_RESTORES)).events;
  const isUndone = restores.some(
    ({ id, fields }) => id > failure.id && fields?.type === "files_restored" && fields.cause === "worse_attempt",
  );
  const caveat = isUndone && "Since then, the files have gone back to the best attempt.";
  return { title: "Last failing check", text: sections(failure.text, caveat), verbatim: failure.detail };
}
