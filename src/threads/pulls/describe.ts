import { clip, code, listSome, oneLine, plural } from "../../base/text.js";
import { formatCost } from "../../budget/limits.js";
import { idOf } from "../../checks/record.js";
import { bullets, sections } from "../../context/prompts/shared.js";
import { readBranch } from "../../db/branches.js";
import { readSpent, spendByRole } from "../../db/spend.js";
import type { Check } from "../../job/checks.js";
import { settingsOf } from "../../job/settings.js";
import { formatDuration } from "../../job/units.js";
import type { Author } from "../../plan/milestone.js";
import { isForEach } from "../../plan/milestone.js";
import { describeCheck, describePatterns, finalChecks, isAmong, isProtected } from "../../plan/plan.js";
import { readStanding } from "../../status/checks.js";
import type { Reader, Thread } from "../../status/read.js";
import { trustLines } from "../../status/trust.js";
import { harmless, intoTemplate, quoted } from "./text.js";
import type { Work } from "./work.js";

/* Writes a pull request's description, for a reviewer in a hurry. The model wrote only the quoted summary. */

const TEMPLATE = /^(\.github\/|docs\/)?pull_request_template(\.md|\.txt)?$/i;
const MOST_LINES = 30;

export const titleOf = ({ row, state }: Thread): string =>
  harmless(oneLine(settingsOf(row).forge?.issue?.title ?? state.job.goal.split("\n", 1).join(), 200));

export async function describePull(reader: Reader, work: Work): Promise<string> {
  const { threads, status } = work;
  const [first] = threads;
  const { issue } = settingsOf(first.row).forge ?? {};
  const isComplete = status.status === "complete";
  const why = issue
    ? `${isComplete ? "Closes" : "Work on"} #${issue.number}.`
    : `The goal:\n\n${quoted(threads.map(({ state }) => state.job.goal).join("\n\n"), 2000)}`;
  const parts = [
    {
      title: "What changed, and why",
      fits: /summary|descri|what|why|overview|motivation|^changes|proposed/i,
      text: sections(
        isComplete
          ? "**The final checks pass.** Longhaul ran them itself."
          : `**This is unfinished.** ${harmless(oneLine(status.reason, 400))}`,
        why,
        describeChange(work),
      ),
    },
    { title: "Checks", fits: /\btest|verif|validat|\bchecks\b/i, text: await describeChecks(reader, work) },
    { title: "What the audit found", text: describeAudit(work) },
    { title: "What was not shown", text: lines(notShown(work)) },
    { title: "Cost", text: await describeCost(reader, work) },
  ];
  return intoTemplate(clip(await readTemplate(work), 15_000), parts);
}

/** Describes a commit that is added to an existing pull request. */
export async function describeUpdate(reader: Reader, work: Work): Promise<string> {
  return sections(describeChange(work), await describeChecks(reader, work), await describeCost(reader, work));
}

function describeChange({ status: { summary }, paths }: Work): string {
  return sections(
    summary && `In the model's own words, which nothing has checked:\n\n${quoted(summary, 3000)}`,
    paths.length > 0 && `It changes ${plural(paths.length, "file")}: ${harmless(listSome(paths.map(code), 15))}`,
  );
}

const lines = (items: string[]) => bullets(items.slice(0, MOST_LINES).map((item) => harmless(oneLine(item, 700))));

async function describeChecks({ db }: Reader, { threads, last: { row, state }, earlierChecks }: Work): Promise<string> {
  const { job, plan, checking } = state;
  const { checks: standing } = await readStanding(
    db.query,
    await readBranch(db.query, row.id),
    threads.at(-1)?.state ?? state,
  );
  const { checks, author } = finalChecks(job, plan);
  const by = (wrote: Author) => (wrote === "owner" ? "a person" : "the model");
  const before = (check: Check) => {
    const trial = checking.trials[idOf(check)];
    return trial ? verdictOf(trial.passed) : "not run";
  };
  const ofMilestones = plan.milestones.filter((each) => each.status === "done" && !isForEach(each));
  const rows = [
    ...checks.map((check, index) => [
      describeCheck(check),
      by(isAmong(job.invariants, check) ? "owner" : author),
      before(check),
      standing[index]?.result,
    ]),
    ...earlierChecks.map(({ check, pass }) => [check, "from the earlier work", "", verdictOf(pass)]),
    ...ofMilestones.flatMap((milestone) =>
      milestone.checks
        .filter((check) => !isAmong(checks, check))
        .map((check) => [
          describeCheck(check),
          by(milestone.author),
          before(check),
          milestone === plan.milestones.at(-1) ? "passed" : "passed, before later changes",
        ]),
    ),
  ];
  const cell = (text = "") => harmless(oneLine(text, 200)).replaceAll("|", "\\|");
  const table = [["Check", "Chosen by", "Before", "After"], Array(4).fill("---"), ...rows.slice(0, MOST_LINES)];
  return table.map((cells) => `| ${cells.map(cell).join(" | ")} |`).join("\n");
}

const verdictOf = (passed: boolean) => (passed ? "passed" : "failed");

function describeAudit({ last: { state }, status }: Work): string {
  const protectedFiles = describePatterns(state.job, state.plan, code).join(", ");
  // The first line, which names the checks' author, is dropped because the table of checks shows that.
  const [, ...found] = trustLines({ ...state, status: status.status });
  return sections(
    protectedFiles &&
      harmless(
        `The model could not change ${protectedFiles}. In the control run, Longhaul breaks those files on purpose, to see that the check then fails.`,
      ),
    lines(found),
  );
}

function notShown({ last: { row, state }, status, isUnproven }: Work): string[] {
  const { job, plan, checking, review } = state;
  const caveats = [
    status.status !== "complete" && "That the final checks pass.",
    !checking.sawFailure && "That the goal is met: no check failed before the work.",
    !isProtected(job, plan) && "That the tests are untouched: no file was protected.",
    isUnproven &&
      "That it passes by itself: the checks ran in a folder with uncommitted changes, which are not pushed.",
    settingsOf(row).withoutSandbox && "What the model's commands did outside the folder: they ran without a sandbox.",
    !job.workspace.hide?.length &&
      `That the code is right beyond what the tests ask: no test was hidden from the model${review?.verdict ? "" : ", and no review read the change"}.`,
    "Anything that the checks above do not cover.",
  ];
  return caveats.filter((line) => typeof line === "string");
}

async function describeCost({ db }: Reader, { threads, status }: Work): Promise<string> {
  const all = await Promise.all(threads.map(({ row }) => readSpent(db.query, row.id)));
  const models = new Set<string>();
  for (const { row } of threads) for (const { model } of await spendByRole(db.query, row.id, false)) models.add(model);
  const sum = (key: "cost" | "tokens" | "steps" | "timeMs") => all.reduce((total, spent) => total + spent[key], 0);
  const cost = all.some(({ unpriced }) => unpriced)
    ? "An unknown price"
    : formatCost(sum("cost"), status.spent.currency);
  const time = formatDuration(Math.ceil(sum("timeMs") / 1000) * 1000);
  return `${cost}, for ${plural(sum("tokens"), "token")} in ${plural(sum("steps"), "step")} and ${time}. Made by Longhaul with ${harmless(listSome([...models])) || "no model"}, in thread ${status.thread.slice(0, 8)}.`;
}

/** Reads the template from the commit that the work began on, as the model may have changed the folder's copy. */
async function readTemplate({ repository: { git }, start }: Work): Promise<string> {
  const paths = await git.records(["ls-tree", "-z", "--name-only", start, ".", ".github/", "docs/"]);
  const path = paths.find((each) => TEMPLATE.test(each));
  return path ? git.run(["cat-file", "blob", `${start}:${path}`]) : "";
}
