import {
  catchUp,
  finishedLandings,
  land,
  landOnRequest,
  landResults,
  ownersFolderOf,
} from "../attempts/delivery/landing.js";
import { holderOf } from "../attempts/files/open.js";
import { BusyError, UsageError } from "../base/errors.js";
import { listSome } from "../base/text.js";
import { discardCheckout } from "../checkout/discard.js";
import { HeldCheckout } from "../checkout/held-checkout.js";
import { inPlace, landsIn } from "../checkout/location.js";
import { isLog } from "../checkout/unstored.js";
import { withProtectedAsTheyWere } from "../checks/protected.js";
import { readLandings } from "../db/landings.js";
import type { ThreadRow } from "../db/threads.js";
import type { Observer } from "../graph/observer.js";
import { Run } from "../graph/run.js";
import type { Using } from "../run/context.js";
import type { Files } from "../run/files.js";
import type { State } from "../state.js";
import { openThread, type Thread } from "../status/read.js";
import type { ThreadServices } from "./services.js";

/* Landing on request. The state is not changed, because the next run finds the landing's record. */

type Landing = Using<"lease" | "query" | "record" | "checkout">;

/** Lands a stopped thread's verified work, or all of it. Returns the files that this changed in the owner's folder. */
export async function apply(services: ThreadServices, { row, state }: Thread, unverified: boolean, observer: Observer) {
  if (!landsIn(state.job)) throw nothingToApply(state.job, row.id);
  if (row.live) throw new BusyError("The thread is running. Pause it, and then apply its work.", row.id);
  return withOwnersFolder(services, row.id, observer, async (run, { files, status }) => {
    if (!files) return [];
    const { checkout } = run;
    await checkout.fetch([files.baseline, files.verified, files.snapshot]);
    const isWhole = unverified || status === "complete" || files.snapshot === files.verified;
    // Landing only the verified part would take the rest out of the folder again.
    if (!isWhole && (await hasAllLanded(run, files))) return [];
    const wanted = isWhole ? await withProtectedAsTheyWere(checkout, files) : files.verified;
    const changed = await landOnRequest(run, { ...files, snapshot: wanted }, isWhole);
    if (!checkout.record.ready) return changed;
    await checkout.take();
    if (isWhole) return [...changed, ...(await landResults(run))];
    // The checkout's ignored files belong to its latest state, so they land only when that state does.
    const left = (await ownersFolderOf(run).borrowed.results()).filter((path) => !isLog(path));
    if (left.length > 0) await run.record({ type: "results_not_applied", paths: listSome(left) });
    return changed;
  });
}

async function hasAllLanded(run: Landing, work: Files): Promise<boolean> {
  const { files } = await catchUp(run, work);
  return files.synced.landings > 0 && files.snapshot === files.synced.tree;
}

/** Finishes an interrupted landing before its thread is cancelled or deleted, as no later run would finish it. */
export async function finishCutOffLanding(services: ThreadServices, row: ThreadRow): Promise<void> {
  const isCutOff = !row.live && (await readLandings(services.db.query, row.id)).some(({ done }) => !done);
  if (isCutOff) await withOwnersFolder(services, row.id, {}, finishedLandings);
}

/** Runs `work` with the thread's lease and snapshots. This needs neither a sandbox nor a filled checkout. */
async function withOwnersFolder<T>(
  services: ThreadServices,
  thread: string,
  observer: Observer,
  work: (run: Landing, state: State) => Promise<T>,
): Promise<T> {
  const run = await Run.open(services, thread, observer);
  try {
    const { state } = await openThread(services, thread);
    const context = run.contextFor(state);
    const { lease, query, record } = context;
    const checkout = await HeldCheckout.open(holderOf(state, context));
    const result = await work({ lease, query, record, checkout }, state);
    await run.transcript.flush();
    if (!checkout.record.ready) await discardCheckout(services.home, thread);
    return result;
  } finally {
    await run.close();
  }
}

function nothingToApply(job: State["job"], thread: string): UsageError {
  if (inPlace(job)) return new UsageError("The thread works in place, so its work is in the folder already.");
  return job.workspace.path
    ? new UsageError("The thread delivers a branch. Take a branch to get its latest work.", {
        onCommandLine: `longhaul commit ${thread}`,
      })
    : new UsageError("The thread has a folder of its own, and no other to land in.");
}

/** After a rewind, replaces work that landed after the point with the point's work. The owner's edits are kept. */
export async function takeBackLanded(run: Landing, atPoint: Files): Promise<void> {
  const last = (await finishedLandings(run)).at(-1);
  if (!last || last.number <= (atPoint.synced?.landings ?? 0)) return;
  const wanted = { ...atPoint, snapshot: last.whole ? atPoint.snapshot : atPoint.verified };
  for (;;) {
    const { files, conflicts } = await catchUp(run, wanted);
    if (!(await land(run, files, files.snapshot, last.whole))) continue;
    if (conflicts.length > 0) await run.record({ type: "landing_kept", paths: listSome(conflicts) });
    return;
  }
}
