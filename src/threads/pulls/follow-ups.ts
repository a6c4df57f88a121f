import { relative } from "node:path";
import { oneLine, shellWord } from "../../base/text.js";
import { isAncestor, mergeCommits, scratchCommit } from "../../checkout/repository/commits.js";
import { decidingChecks } from "../../checks/final.js";
import { bullets, sections } from "../../context/prompts/shared.js";
import type { Query } from "../../db/query.js";
import type { ThreadRow } from "../../db/threads.js";
import { createThread, followUpName, listWithFollowUps } from "../../db/threads.js";
import type { Pull, PullReview } from "../../forge/forge.js";
import { onBranch } from "../../job/each.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { Settings } from "../../job/settings.js";
import { budgetOf, settingsOf } from "../../job/settings.js";
import type { Thread } from "../../status/read.js";
import { withProposals } from "../job-in-force.js";
import type { Talk } from "./comments.js";
import { readCommand, readComments } from "./comments.js";
import type { ForgeSite } from "./site.js";
import { asksNothing, asMaterial, MATERIAL } from "./text.js";

/* A review, a CI failure or a moved base of an open pull request gets a new thread, which starts from the branch. */

const MOST_AT_ONCE = 20;
const REVIEW_CHARS = 2000;
const LOG_CHARS = 8000;

interface Occasion {
  title: string;
  /** The keys of the reviews, comments, CI runs or base commit that the follow-up answers. */
  answers: string[];
  material: string[];
  /** The parents of the follow-up's commit. Two parents make it a merge. */
  parents: string[];
  conflicts?: string[];
}

/** Returns a thread, followed by the follow-ups of its pull request. */
export async function withFollowUps(query: Query, first: ThreadRow): Promise<ThreadRow[]> {
  const rows = await listWithFollowUps(query, [first.name ?? first.id]);
  return [first, ...rows.filter((row) => settingsOf(row).forge?.followUp?.of === first.id)];
}

/** Makes the next follow-up, if there is anything to answer. */
export async function beginFollowUp(talk: Talk, first: Thread, pull: Pull, branch: string): Promise<boolean> {
  const { services, origin, forge } = talk.site;
  const { query } = services.db;
  const rows = await withFollowUps(query, first.row);
  const answered = new Set(rows.flatMap((row) => settingsOf(row).forge?.followUp?.answers ?? []));
  const tip = await origin.tipOf(branch);
  if (!tip) return false;
  const reviews = await forge.reviews(pull.number);
  const occasion =
    (await fromReviews(talk, pull, reviews, answered, tip)) ??
    (await fromCi(talk.site, answered, tip)) ??
    (await fromBase(talk.site, pull, reviews, answered, tip));
  if (!occasion) return false;

  const { model, prices, environment, project, shares, budget } = settingsOf(first.row);
  const { answers, parents } = occasion;
  const settings: Settings = {
    ...{ model, prices, environment, project },
    shares: {
      total: budgetOf(first.state.job, { budget }),
      members: [first.row.name ?? first.row.id],
      ...shares,
      ways: 1,
    },
    startAt: await startOf(talk.site, parents),
    checksFirst: parents.length > 1,
    forge: { repository: forge.repository, base: pull.base, followUp: { of: first.row.id, branch, answers, parents } },
  };
  const job = await jobFor(talk.site, first, occasion);
  await createThread(query, followUpName(first.row, rows.length), JSON.stringify(job), JSON.stringify(settings));
  return true;
}

/** Returns the commit to work on. For a merge, this is a local commit, never pushed, that may have conflict markers. */
export async function startOf({ repository: { git } }: ForgeSite, parents: string[]): Promise<string> {
  const [tip = "", base] = parents;
  return base ? scratchCommit(git, (await mergeCommits(git, tip, base)).tree, parents) : tip;
}

async function fromReviews(talk: Talk, pull: Pull, reviews: PullReview[], answered: Set<string>, tip: string) {
  const comments = await readComments({ ...talk, places: [pull.number] });
  const said = [
    ...reviews.filter(({ approves }) => !approves),
    ...comments.map(({ id, author, body }) => ({ key: `comment:${id}`, author, text: body })),
  ].filter(({ key, text }) => !answered.has(key) && !asksNothing(text) && !readCommand(text));
  const writers = new Set<string>();
  for (const author of new Set(said.map((each) => each.author)))
    if (await talk.site.forge.canWrite(author)) writers.add(author);
  const fresh = said.filter(({ author }) => writers.has(author)).slice(0, MOST_AT_ONCE);
  if (fresh.length === 0) return undefined;
  return {
    title: "Answer the review",
    answers: fresh.map(({ key }) => key),
    material: fresh.map(({ author, text }) => asMaterial(`${author} wrote:`, text, REVIEW_CHARS)),
    parents: [tip],
  };
}

async function fromCi({ forge }: ForgeSite, answered: Set<string>, tip: string) {
  const failed = (await forge.failedRuns(tip)).filter(({ key }) => !answered.has(key));
  if (failed.length === 0) return undefined;
  // The runs of a CI matrix mostly fail in the same way, so three logs are enough.
  const material: string[] = [];
  for (const run of failed.slice(0, 3))
    material.push(asMaterial(`The run "${oneLine(run.name)}" failed:`, await run.readLog(), LOG_CHARS));
  return { title: "Mend what fails in CI", answers: failed.map(({ key }) => key), material, parents: [tip] };
}

async function fromBase(
  { origin, repository: { git } }: ForgeSite,
  pull: Pull,
  reviews: PullReview[],
  answered: Set<string>,
  tip: string,
) {
  const base = await origin.tipOf(pull.base);
  if (!base || answered.has(`base:${base}`) || (await isAncestor(git, base, tip))) return undefined;
  const { conflicts } = await mergeCommits(git, tip, base);
  // An approved pull request without conflicts can be merged as it is, and a new commit could dismiss the approval.
  if (conflicts.length === 0 && reviews.some(({ approves }) => approves)) return undefined;
  const material =
    conflicts.length > 0 ? [`These files conflict. Keep what both sides meant:\n${bullets(conflicts)}`] : [];
  return { title: `Merge ${pull.base}`, answers: [`base:${base}`], material, parents: [tip, base], conflicts };
}

/** Only the goal comes from the forge. The checks, the protection and everything else come from the first thread. */
async function jobFor(
  { redact, repository, services }: ForgeSite,
  { row, state }: Thread,
  { title, material, conflicts = [] }: Occasion,
): Promise<Job> {
  const job = onBranch(withProposals(state.job, state));
  const checks = await decidingChecks(services.db.query, row.id, state);
  const goal = sections(
    title,
    "The files hold the work of an open pull request. Change only what is asked for here. If nothing needs to change, say why.",
    MATERIAL,
    ...material,
    asMaterial("The pull request was made for this goal:", job.goal, 4000),
  );
  const paths = conflicts.map((path) => shellWord(relative(repository.prefix, path))).join(" ");
  const resolved = paths ? [{ run: `! grep -sE '^(<{7}|>{7}) ' -- ${paths} | grep .` }] : [];
  const milestones = [{ id: "follow-up", title, checks: [...resolved, ...checks] }];
  return parseJob({ ...job, goal: redact(job, goal), milestones, done_when: [], approve: [] });
}
