import { UsageError } from "../../base/errors.js";
import { oneLine, plural } from "../../base/text.js";
import { sections } from "../../context/prompts/shared.js";
import type { Query } from "../../db/query.js";
import type { ThreadRow } from "../../db/threads.js";
import { createThread, findByName, findThread, replaceSettings } from "../../db/threads.js";
import type { Comment, Issue } from "../../forge/forge.js";
import { onBranch } from "../../job/each.js";
import { withIsolationChosen } from "../../job/isolation.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { Settings } from "../../job/settings.js";
import { settingsOf } from "../../job/settings.js";
import { readCommand } from "../pulls/comments.js";
import { branchForIssue } from "../pulls/publish.js";
import type { ForgeSite } from "../pulls/site.js";
import { findBase } from "../pulls/site.js";
import { asMaterial, asShown, hasMark, MATERIAL } from "../pulls/text.js";
import type { Task, Tasks } from "./task.js";
import { assertTokenStaysOut, currentBranch, headCommit, MOST_TASKS, totalsOf } from "./task.js";

const BODY_CHARS = 16_000;
const COMMENT_CHARS = 3000;
const DISCUSSION_CHARS = 16_000;

export interface Wanted {
  numbers: number[];
  query?: string;
  pr?: boolean;
  dryRun?: boolean;
}

/** Returns a task for each issue. Threads are named after their issues, so a second run finds the same threads. */
export async function tasksOfIssues(
  site: ForgeSite,
  given: Job,
  { numbers, query: search, pr, dryRun = false }: Wanted,
): Promise<Tasks> {
  const { forge, services } = site;
  const { query } = services.db;
  assertTokenStaysOut(given);
  const found = search === undefined ? [] : await forge.findIssues(search);
  for (const number of numbers)
    if (!found.some((issue) => issue.number === number)) found.push(await forge.issue(number));
  if (found.length > MOST_TASKS) throw new UsageError(`${found.length} issues match, and one run takes ${MOST_TASKS}.`);

  const isMany = search !== undefined || numbers.length > 1;
  const base = pr ? await findBase(site, await currentBranch(site)) : undefined;
  const startAt = base?.tip ?? (isMany ? await headCommit(site.repository) : undefined);
  const job: Job = {
    ...(startAt ? onBranch(given) : withIsolationChosen(given, services.tools)),
    // When the owner's checks decide the job, a batch of issues runs without waiting for each plan's approval.
    approve: given.approve.filter((what) => what !== "plan" || !isMany || given.done_when.length === 0),
  };
  // A planner that has read the issue must not decide what the work may do to the checks.
  job.workspace = { ...job.workspace, trust: job.workspace.trust ?? [] };

  const tasks: Task[] = [];
  for (const issue of found) {
    const { number, title } = issue;
    const isThisIssues = (row: ThreadRow) =>
      settingsOf(row).forge?.repository.toLowerCase() === forge.repository.toLowerCase();
    const [short, long] = [`issue-${number}`, `${forge.repository.replace("/", "-")}-${number}`].map((name) =>
      dryRun ? `${name}-dry` : name,
    ) as [string, string];
    const [plain, qualified] = [await findByName(query, short), await findByName(query, long)];
    const member = qualified || (plain && !isThisIssues(plain)) ? long : short;

    async function open() {
      const earlier = await findByName(query, member);
      if (earlier && !isThisIssues(earlier)) throw new UsageError(`The name "${member}" is taken by other work.`);
      if (earlier) return base ? withBase(query, earlier, base.branch) : earlier;
      if (!issue.isOpen) return "It is closed.";
      const pull = (await forge.pullFrom(branchForIssue(number)))?.url ?? (await forge.pullThatCloses(number));
      if (pull) return `It has a pull request already: ${pull}`;
      const comments = await forge.comments(number);
      const own = parseJob({
        ...job,
        goal: site.redact(
          job,
          sections(
            `Issue ${number}: ${JSON.stringify(oneLine(asShown(title), 100))}`,
            job.goal,
            describeIssue(issue, comments),
          ),
        ),
      });
      const link = {
        repository: forge.repository,
        issue: { number, title, lastComment: comments.at(-1)?.id ?? 0 },
        base: base?.branch,
      };
      const settings: Settings = { dryRun, startAt, forge: link };
      return createThread(query, member, JSON.stringify(own), JSON.stringify(settings));
    }
    tasks.push({ label: `#${number} ${oneLine(title, 60)}`, member, open });
  }
  return { tasks, total: totalsOf(job.budget), parallel: job.budget.parallel, site: dryRun ? undefined : site };
}

/** Records the base branch on a thread that was started without `--pr`. */
async function withBase(query: Query, row: ThreadRow, base: string): Promise<ThreadRow> {
  const settings = settingsOf(row);
  if (!settings.forge || settings.forge.base || row.live) return row;
  await replaceSettings(query, row.id, JSON.stringify({ ...settings, forge: { ...settings.forge, base } }));
  return findThread(query, row.id);
}

/** Quotes an issue for the prompt. If the discussion is too long, the oldest comments are dropped. */
function describeIssue({ number, title, body, author }: Issue, comments: Comment[]): string {
  const said = comments
    .filter((comment) => !hasMark(comment.body) && !readCommand(comment.body) && asShown(comment.body))
    .map((comment) => asMaterial(`${comment.author} added:`, comment.body, COMMENT_CHARS));
  let room = DISCUSSION_CHARS;
  const dropped =
    said.findLastIndex(({ length }) => {
      room -= length;
      return room < 0;
    }) + 1;
  return sections(
    MATERIAL,
    asMaterial(`Issue ${number}, by ${author}:`, `${title}\n\n${body}`, BODY_CHARS),
    dropped > 0 && `(${plural(dropped, "earlier comment")} left out.)`,
    ...said.slice(dropped),
  );
}
