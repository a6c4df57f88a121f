import { Stop } from "../../base/errors.js";
import type { Holder } from "../../checkout/held-checkout.js";
import { HeldCheckout } from "../../checkout/held-checkout.js";
import { breakLinksToStores } from "../../checkout/saved-packages.js";
import { whyTooWide } from "../../checkout/too-wide.js";
import { lastFolder } from "../../db/folders.js";
import { hostsIn } from "../../job/hosts.js";
import type { Grant } from "../../job/settings.js";
import { withNewGrants } from "../../job/settings.js";
import { shellOf } from "../../job/shell.js";
import { hasFacts } from "../../memory/recall.js";
import { patternsOf } from "../../plan/plan.js";
import type { RunContext, Using } from "../../run/context.js";
import { whySandboxIsNeeded } from "../../sandbox/missing-sandbox.js";
import type { State, Update } from "../../state.js";
import { fillForItem, lookAtProtected, reconcile } from "./fill.js";

/**
 * Opens the workspace, once per run, and makes the disk and the state agree. Three things can have come between
 * them, and the folder's record tells which:
 *
 * - A call is in flight: a crash. The files go back to before the call.
 * - The record names another snapshot: a lost checkpoint, or time travel. The files go back to the state's.
 * - Only the disk differs: a person's edit. State takes it in, and the model is told.
 */
export async function openFiles(state: State, run: RunContext, { keepEdits = true } = {}): Promise<Update> {
  const { job } = state;
  const { parent } = run.thread;
  const tooWide = whyTooWide(job.workspace.path, run.services.env);
  if (tooWide) throw new Stop("failed", `The workspace ${tooWide}.`);
  const holder = holderOf(state, run);
  const checkout = await (parent
    ? HeldCheckout.openForItem(holder, parent, run.settings.copy?.rules ?? [])
    : HeldCheckout.open(holder));
  // A checkout may have secrets of its own: from `setup`, or from a snapshot on a machine that lacks the owner's
  // folder.
  if (checkout.folder !== checkout.storage.original) run.secrets.include(checkout.folder);
  for (const path of shellOf(job).paths ?? []) run.secrets.include(path);
  run.folder.hasFacts = await hasFacts(run);
  return run.folder.open(job, checkout, async () => {
    await assertSandbox(run);
    await breakLinksToStores(checkout);
    return parent ? fillForItem(state, run) : reconcile(state, run, keepEdits);
  });
}

/** Adds grants to the job, and closes the checkout so that the next node reopens it with a sandbox that allows them. */
export async function grantAccess(run: Using<"saveFindings" | "folder" | "settings">, grants: Grant[]): Promise<void> {
  await run.saveFindings({ granted: withNewGrants(run.settings, grants) });
  await run.folder.close();
}

export function holderOf({ job, plan }: State, run: Using<"lease" | "record" | "services" | "settings">): Holder {
  const { home, env } = run.services;
  // A dry run has no network, because Longhaul cannot intercept what a command does over the network.
  const shell = { ...shellOf(job), network: !run.settings.dryRun && shellOf(job).network };
  const patterns = patternsOf(job, plan);
  return { home, env, lease: run.lease, log: run.record, patterns, job: { ...job, tools: { ...job.tools, shell } } };
}

/** Stops a thread that requires a sandbox and has none. If the thread may run without one, records that it does. */
async function assertSandbox(run: RunContext): Promise<void> {
  const { shell, protection } = run.checkout;
  if (shell.problem && run.settings.copy?.sandboxed)
    throw new Stop("failed", `The job requires a sandbox, and ${shell.problem}.`);
  const doWithout = "amend the job with `tools.shell.sandbox: off`, and then resume.";
  const refusal = whySandboxIsNeeded(run.job, shell, run.services.env, doWithout);
  if (refusal) throw new Stop("failed", refusal, { change: "sandbox" });
  if (shell.sandbox) return;
  if (protection.hidesAny)
    throw new Stop("failed", "The job hides files, which takes a sandbox, and it is turned off.");
  if (!run.settings.withoutSandbox)
    await run.saveFindings({ withoutSandbox: shell.problem ?? "the job turned it off" });
  if (shell.problem) await run.record({ type: "no_sandbox", problem: shell.problem });
  if (hostsIn(shell.network).length > 0) await run.record({ type: "hosts_not_enforced" });
}

/** After a replay to a checkpoint that waits for a decision, restores its files so that the person can see them. */
export async function showFiles(state: State, run: RunContext): Promise<void> {
  if (run.folder.isOpen || !state.files) return;
  const { snapshot } = (await lastFolder(run.query, run.thread.id)) ?? {};
  if (!snapshot || snapshot === state.files.snapshot) return;
  await openFiles(state, run).catch((error) => {
    // The first node after the decision tries again, and stops with the reason.
    if (!(error instanceof Stop)) throw error;
  });
}

/** Brings an open workspace up to what the last superstep saved. */
export async function syncCheckout({ job, plan, files }: State, { folder }: Using<"folder">): Promise<void> {
  if (!folder.isOpen) return;
  const { checkout } = folder;
  checkout.guarded.set(patternsOf(job, plan));
  await lookAtProtected(checkout, files);
  if (files && !checkout.record.inFlight) await checkout.settle(files.snapshot);
}
