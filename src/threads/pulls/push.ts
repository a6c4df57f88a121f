import { listSome, oneLine } from "../../base/text.js";
import { withIdentity } from "../../checkout/branches/branch.js";
import { commitTree, isAncestor, mergeCommits, treeOf } from "../../checkout/repository/commits.js";
import type { OwnersGit } from "../../checkout/repository/owners-git.js";
import { bullets, sections } from "../../context/prompts/shared.js";
import { settingsOf } from "../../job/settings.js";
import { describeCheck, finalChecks } from "../../plan/plan.js";
import { titleOf } from "./describe.js";
import type { ForgeSite } from "./site.js";
import { harmless, quoted } from "./text.js";
import type { Work } from "./work.js";
import { NotPushed } from "./work.js";

/*
 * Each commit names its first thread, its tree and its last thread, so after a crash the branch shows what is pushed.
 */

const TRAILER = "Longhaul-Work";
const TRIES = 3;

/** Adds one commit to a branch on origin, unless the work is there. Returns the commit that holds the work. */
export async function pushWork(
  site: ForgeSite,
  work: Work,
  branch: string,
  byOwner: boolean,
): Promise<{ commit: string; isNew: boolean }> {
  for (let tries = 1; ; tries++) {
    const { commit, tip } = await prepare(site, work, branch);
    if (!tip) return { commit, isNew: tries > 1 };
    // A workflow counts as a check, and a push would run the changed workflow with the repository's secrets.
    const workflow = !byOwner && work.paths.find((path) => path.startsWith(".github/workflows/"));
    if (workflow)
      throw new NotPushed(
        `It changes ${workflow}. Read the change, and then push it with: longhaul pr ${work.last.row.id.slice(0, 8)}`,
      );
    try {
      await site.origin.push(tip, branch);
      return { commit, isNew: true };
    } catch (error) {
      // Someone may have pushed meanwhile, or only the answer may have been lost.
      if (tries === TRIES) throw error;
    }
  }
}

/** Creates the commit for the work. `tip` is the commit to push, and is missing if origin has the work already. */
async function prepare(
  { origin, repository }: ForgeSite,
  work: Work,
  branch: string,
): Promise<{ commit: string; tip?: string }> {
  const git = await withIdentity(repository.git);
  const { row } = work.threads[0];
  const remote = await origin.tipOf(branch);
  const earlier = remote ? await lastPushed(git, remote, row.id) : undefined;
  if (earlier && !work.threads.some((thread) => thread.row.id === earlier.last))
    throw new NotPushed(
      `The branch ${branch} holds the later work of thread ${earlier.last?.slice(0, 8)}, so it was left alone.`,
    );
  if (earlier?.tree === work.tree) return { commit: earlier.commit };

  const { followUp } = settingsOf(row).forge ?? {};
  const parents = earlier ? [earlier.commit] : (followUp?.parents ?? [work.start]);
  const isOurs = earlier
    ? earlier.tree === (await treeOf(git, earlier.commit))
    : followUp && remote && (await isAncestor(git, String(parents[0]), remote));
  if ((remote || followUp) && !isOurs)
    throw new NotPushed(
      `The branch ${branch} on origin has been rewritten, or holds other work, so it was left alone.`,
    );
  const commit = await commitTree(
    git,
    work.tree,
    parents,
    `${commitMessage(work)}\n\n${TRAILER}: ${row.id} ${work.tree} ${work.last.row.id}\n`,
  );
  if (!remote || remote === parents[0]) return { commit, tip: commit };

  const { tree, conflicts } = await mergeCommits(git, remote, commit);
  if (conflicts.length > 0)
    throw new NotPushed(
      `Someone has meanwhile pushed changes to the same lines of ${listSome(conflicts)}, which are kept.`,
    );
  return {
    commit,
    tip: await commitTree(git, tree, [remote, commit], "Merge Longhaul's work with what was pushed meanwhile\n"),
  };
}

async function lastPushed(git: OwnersGit, tip: string, thread: string) {
  const format = `--format=%H %(trailers:key=${TRAILER},valueonly)`;
  const found = await git.run(["log", "-1", "--no-show-signature", `--grep=^${TRAILER}: ${thread} `, format, tip]);
  const [commit, , tree, last] = found.trim().split(/\s+/);
  return commit ? { commit, tree, last } : undefined;
}

function commitMessage({ last, status }: Work): string {
  const isComplete = status.status === "complete";
  const subject = titleOf(last);
  const { checks } = finalChecks(last.state.job, last.state.plan);
  return sections(
    oneLine(isComplete ? subject : `Unfinished: ${subject}`, 72),
    status.summary && `In the model's words:\n${quoted(status.summary, 2000)}`,
    isComplete &&
      `Checks that passed:\n${harmless(bullets(checks.map((check) => oneLine(describeCheck(check), 300))))}`,
  );
}
