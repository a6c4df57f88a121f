import { listSome } from "../base/text.js";
import { checkList, sections } from "../context/prompts/shared.js";
import { deliver, publish } from "../engine/delivery.js";
import { adopt, filesOf, pathsOf, restore } from "../engine/files.js";
import { failAttempt, failJob } from "../engine/ladder.js";
import { waitFor } from "../engine/people.js";
import type { Run } from "../engine/run.js";
import { proofOf, tryCheck, verify } from "../engine/verify.js";
import {
  currentMilestone,
  describeCheck,
  distinct,
  doneWhen,
  finalChecks,
  type Milestone,
  updateMilestone,
} from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { State, Update } from "../state.js";

/** The only node that can finish a milestone or the job. It also opens each milestone, by trying its checks first. */
export function verifier(state: State, run: Run): Promise<Update> {
  const milestone = currentMilestone(state.plan);
  if (!milestone) return verifyJob(state, run);
  return milestone.status === "pending" ? open(state, run, milestone) : verifyMilestone(state, run, milestone);
}

async function open(state: State, run: Run, milestone: Milestone): Promise<Update> {
  const { job, plan } = state;
  const { workspace } = run;
  // The plan may have brought `protect` patterns, and with them ignored files that no snapshot has held so far.
  const snapshot = await workspace.take();
  if (snapshot !== filesOf(state).snapshot) return { files: await adopt(filesOf(state), snapshot, run) };

  const first = plan.replans === 0 && milestone === plan.milestones[0];
  await workspace.begin(null);
  for (const check of distinct([...milestone.checks, ...(first ? doneWhen(job, plan) : [])])) {
    if (!(await tryCheck(run, check)).pass) continue;
    await run.record({
      kind: "weak_check",
      text: `${describeCheck(check)} already passed before ${milestone.id} began`,
    });
  }
  await restore(run, snapshot, "Undid what a trial of the checks changed");
  await run.record({ kind: "milestone", text: `Started ${milestone.id}: ${milestone.title}` });
  return {
    plan: updateMilestone(plan, milestone.id, { status: "active", attempts: milestone.attempts + 1 }),
    setbacks: 0,
    turn: { steps: 0, ...(run.ledger.spent.steps === 0 && { point: "step:0" }) },
    repeats: NO_REPEATS,
  };
}

async function verifyMilestone(state: State, run: Run, milestone: Milestone): Promise<Update> {
  const { job, turn } = state;
  const checks = distinct([...milestone.checks, ...job.invariants]);
  const { files, setback } = await verify(run, filesOf(state), checks);
  if (setback) return { files, ...(await failAttempt({ ...state, files }, run, setback)) };

  await run.record({ kind: "milestone", text: `Verified ${milestone.id}: ${milestone.title}` });
  const passed: Update = {
    plan: updateMilestone(state.plan, milestone.id, { status: "done", summary: turn.claim }),
    files: { ...files, verified: files.snapshot },
    ...(await deliver(state, run, files.snapshot, `${milestone.id}: ${milestone.title}`)),
    turn: { steps: 0, point: `milestone:${milestone.id}` },
    window: { ...state.window, fold: { milestone: milestone.id } },
  };
  if (!milestone.approve && !job.approve.includes("milestones")) return passed;

  const changed = pathsOf(await run.workspace.snapshots.diff(files.verified, files.snapshot));
  const text = sections(
    `${milestone.id}: ${milestone.title}`,
    checkList("Passed:", checks),
    `Changed: ${listSome(changed, 30) || "nothing"}`,
    turn.claim && `The model says: ${turn.claim}`,
  );
  const reason = `Milestone ${milestone.id} passed its checks, and needs approval.`;
  return { ...passed, ...(await waitFor(run, reason, { kind: "milestone", text, milestone: milestone.id })) };
}

async function verifyJob(state: State, run: Run): Promise<Update> {
  const { checks, author } = finalChecks(state.job, state.plan);
  if (checks.length === 0) return failJob(state, run, { cause: "there is nothing to check." });
  const { files, setback } = await verify(run, filesOf(state), checks);
  if (setback) return { files, ...(await failJob(state, run, setback)) };

  await publish(state.delivery, run);
  const reason = `The ${author}'s checks passed${run.settings.dryRun ? ", in a dry run" : ""}.`;
  await run.record({ kind: "verified", text: reason, detail: proofOf({ ...state, files }) });
  return { files, status: "complete", reason };
}
