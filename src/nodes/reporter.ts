import { AIMessage } from "@langchain/core/messages";
import { removeTree } from "../base/files.js";
import { clip } from "../base/text.js";
import { discardCheckout } from "../checkout/discard.js";
import { agentsFolder, cachesOf, copiesOf, landsIn } from "../checkout/location.js";
import { describeChange } from "../checkout/snapshots/trees.js";
import { isProven } from "../checks/proof.js";
import { hasNewNote } from "../context/steering.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";
import { describeState } from "../status/describe.js";
import { asMarkdown } from "../status/markdown.js";
import { readReport } from "../status/report.js";

const MAX_MESSAGE_CHARS = 12_000;

/** Records how a run ended, and puts the report into the conversation with the person. */
export async function reporter(state: State, run: RunContext): Promise<Update> {
  const { query, services, thread } = run;
  const genuine =
    state.status === "complete"
      ? await isProven(query, thread.id, state)
      : state.status === "cancelled" || state.waiting.length > 0;
  if (!genuine) {
    await run.record({ type: "unproven_status", status: state.status });
    const [waiting] = state.waiting;
    if (!waiting) return { status: "running", reason: "" };
    return { status: waiting.kind === "stopped" ? "paused" : "needs_human" };
  }
  if (state.status === "complete" && (await hasNewNote(query, thread.id, state)))
    return { status: "running", reason: "" };

  if (thread.parent)
    return run.record({ type: "stopped", status: state.status, reason: state.reason }).then(() => ({}));
  const hasEnded = state.status === "complete" || state.status === "cancelled";
  if (run.folder.isOpen && hasEnded) await run.checkout.savedPackages?.forget();
  let changed: string | undefined;
  if (run.folder.isOpen && state.files) {
    const changes = await run.checkout.trees.review(state.files.baseline, state.files.snapshot).catch(() => []);
    changed = changes.map(describeChange).join("\n") || "none";
  }
  await run.record({ type: "stopped", status: state.status, reason: state.reason, changed });
  if (state.status === "sleeping") return {};
  if (hasEnded) await clearCheckout(state, run);
  const report = await readReport(
    services,
    state,
    describeState(services.home, thread, state, run.settings, run.ledger.spent),
  );
  return { messages: [new AIMessage(clip(asMarkdown(report), MAX_MESSAGE_CHARS))] };
}

/**
 * Removes a finished thread's checkout to save space, as the work is in its snapshots. The checkout of a thread that
 * delivers a branch is kept for inspection.
 */
async function clearCheckout({ job }: State, run: RunContext): Promise<void> {
  if (run.folder.isOpen) await run.checkout.shell.session.close();
  // An agent's session files contain what the agent has read, unredacted.
  await removeTree(agentsFolder(copiesOf(run.services.home, run.thread.id)));
  // Keep the caches of a job with `setup`: `verify` needs what `setup` fetched, and cannot fetch it again.
  if (job.setup === undefined) await removeTree(cachesOf(run.services.home, run.thread.id));
  if (!landsIn(job)) return run.folder.isOpen ? run.checkout.storage.owners?.borrowed.giveBack() : undefined;
  await run.folder.close();
  await discardCheckout(run.services.home, run.thread.id);
}
