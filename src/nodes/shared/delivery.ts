import type { Using } from "../../run/context.js";
import type { Delivery, State, Update } from "../../state.js";
import { Repository } from "../../workspace/branch.js";

/* For `isolation: copy`: the branch that the work is handed over on. */

function repositoryOf(run: Using<"job" | "settings" | "workspace">): Repository | undefined {
  const { path, isolation } = run.job.workspace;
  return path && isolation === "copy" && !run.settings.dryRun
    ? new Repository(path, run.workspace.snapshots.git)
    : undefined;
}

export function branchName({ thread }: Using<"thread">): string {
  const words = [thread.name?.slice(0, 40), thread.id.slice(0, 8)].join(" ").match(/[A-Za-z0-9]+/g) ?? ["thread"];
  return `longhaul/${words.join("-")}`;
}

export async function beginDelivery(
  run: Using<"job" | "record" | "settings" | "thread" | "workspace">,
  snapshot: string,
): Promise<Delivery | null> {
  const repository = repositoryOf(run);
  if (!repository) return null;
  const head = await repository.head();
  if (!head) await run.record({ type: "no_repository", folder: run.workspace.folder });
  if (head?.dirty) await run.record({ type: "uncommitted_changes" });
  return head ? { branch: branchName(run), tip: head.commit, snapshot } : null;
}

/**
 * Commits what has changed since the last commit. A repeat after a crash replaces the commit, as state names its
 * parent.
 */
export async function deliver(
  { delivery }: State,
  run: Using<"job" | "record" | "settings" | "workspace">,
  snapshot: string,
  subject: string,
): Promise<Update> {
  const repository = repositoryOf(run);
  if (!delivery || !repository) return {};
  const { snapshots, record } = run.workspace;
  const changes = (await snapshots.diff(delivery.snapshot, snapshot)).filter(
    ({ path }) => !record.created.includes(path),
  );
  const next = { ...delivery, snapshot, tip: await repository.commit(delivery.tip, changes, subject) };
  await publish(next, run);
  return { delivery: next };
}

/** Moves the branch to where state says that it is. */
export async function publish(
  delivery: Delivery | null,
  run: Using<"job" | "record" | "settings" | "workspace">,
): Promise<void> {
  const problem = delivery?.tip && (await repositoryOf(run)?.publish(delivery.branch, delivery.tip));
  if (problem) await run.record({ type: "branch_not_moved", problem });
}
