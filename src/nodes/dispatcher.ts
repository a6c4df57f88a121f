import { assign, startChildren, startOfItems } from "../attempts/children/assign.js";
import type { ChildStart } from "../attempts/children/inheritance.js";
import { beginSerialRetry, endRound } from "../attempts/children/serial.js";
import type { Ended } from "../attempts/children/take-in.js";
import { readEnded, takeInItems } from "../attempts/children/take-in.js";
import { nextBatches } from "../attempts/items.js";
import { endRace, startOfRacer, takeInRacer } from "../attempts/race.js";
import { waitOn } from "../attempts/stops.js";
import type { Move, Workload } from "../attempts/strategies/schedule.js";
import { schedule } from "../attempts/strategies/schedule.js";
import { Stop, type StopStatus } from "../base/errors.js";
import { plural } from "../base/text.js";
import { digestOfNotes, hasNewNote } from "../context/steering.js";
import { readChildren } from "../db/children.js";
import { readInbox, steerChild } from "../db/inbox.js";
import { settingsOf } from "../job/settings.js";
import type { Child } from "../plan/children.js";
import { hasItemsWithChildren, nameChild } from "../plan/children.js";
import type { ListedMilestone } from "../plan/milestone.js";
import { isForEach } from "../plan/milestone.js";
import type { RunContext } from "../run/context.js";
import type { Waiting } from "../run/waiting.js";
import { stopIn } from "../run/waiting.js";
import type { State, Update } from "../state.js";
import { activeMilestone } from "../state-access.js";
import { describeChild, matchRows, needsOf, type Seen } from "../status/children.js";
import { readState } from "../status/read.js";

/** What differs between the items of a `parallel` milestone and a race. */
interface Work extends Pick<Workload, "parallel" | "unbegun" | "hasSerialRetry"> {
  startOf(child: Child): Promise<ChildStart>;
  takeIn(ended: Ended): Promise<Update>;
  /** Takes the next step when there is room for more children, or when no child is left. */
  next(move: Move): Update | Promise<Update>;
}

async function workOnItems(state: State, run: RunContext, group: ListedMilestone): Promise<Work> {
  const { parallel = 1, items } = group;
  const batches = await nextBatches(run, group, items, parallel);
  return {
    ...{ parallel, unbegun: batches.length, hasSerialRetry: items.alone !== undefined },
    startOf: (child) => startOfItems(state, run, group, child),
    takeIn: (ended) => takeInItems(state, run, group, ended),
    next(move) {
      if (move.kind === "assign") return assign(state, group, batches.slice(0, move.count));
      return move.kind === "alone" ? beginSerialRetry(state, run, group) : endRound(state, run, group);
    },
  };
}

const workOnRace = (state: State, run: RunContext): Work => ({
  ...{ parallel: 1, unbegun: 0, hasSerialRetry: false },
  startOf: () => startOfRacer(state, run),
  takeIn: (ended) => takeInRacer(state, run, ended),
  next: () => endRace(state),
});

/**
 * Keeps a milestone's children running until there is one change to make to the state: new children, a merge, a serial
 * retry or a stop. The children keep running while the parent saves its checkpoints.
 */
export async function dispatcher(state: State, run: RunContext): Promise<Update> {
  const milestone = activeMilestone(state);
  const told = digestOfNotes(state.steering);
  if (told !== state.children.told) {
    for (const { thread } of state.children.open) {
      const { steering: known = [] } = (await readState(run.query, thread)) ?? {};
      await steerChild(
        run.query,
        run.thread.id,
        thread,
        state.steering.filter((note) => !known.includes(note)),
      );
    }
    return { children: { ...state.children, told } };
  }
  const work = hasItemsWithChildren(milestone) ? await workOnItems(state, run, milestone) : workOnRace(state, run);
  const noun = isForEach(milestone) ? "item" : "racer";

  for (;;) {
    const seen = await look(state, run);
    if (seen.some(isSafetyStopped)) throw await stopAllForSafety(state, run);
    const those = (wanted: Seen["status"]) => seen.filter(({ status }) => status === wanted);
    const { start, move } = schedule({
      ...work,
      statuses: seen.map(({ status }) => status),
      racers: milestone.racers,
      halted: those("stopped").some(({ row }) => row?.status === "halted"),
    });
    // Take in a finished racer before starting others, because if it has won they are not needed.
    const [ended] = those("merging").sort(
      (a, b) => Number(b.row?.status === "complete") - Number(a.row?.status === "complete"),
    );
    if (ended?.child.racer) return readEnded(run, ended, work.takeIn);
    if (start > 0 && (await isHeld(run))) return {};
    const renamed = await startChildren(state, run, those("queued").slice(0, start), work.startOf);
    if (renamed) return renamed;

    switch (move.kind) {
      case "merge":
        return readEnded(run, those("merging")[0] as Seen, work.takeIn);
      case "ask":
        return waitOn(run, `${plural(those("needs_human").length, noun)} cannot go on without you.`, needsOf(seen));
      case "sleep":
      case "stop":
        throw stopFor(those(move.kind === "sleep" ? "sleeping" : "stopped"));
      case "assign":
      case "alone":
      case "end":
        return work.next(move);
      case "wait":
        await waitForChange(run, seen, start, noun);
        if (await hasNewNote(run.query, run.thread.id, state)) return {};
    }
  }
}

async function look(state: State, run: RunContext): Promise<Seen[]> {
  // Call this before reading the rows, so that the row of a child that was not running here is known to be current.
  const { here, offered } = run.children.started();
  const rows = await readChildren<Waiting>(run.query, run.thread.id);
  const seen = matchRows(state.children.open, rows, Date.now()).map((each): Seen => {
    const { thread } = each.child;
    if (here.has(thread) || (offered.has(thread) && each.row?.queued)) return { ...each, status: "running" };
    // Each run of the parent gives a stopped child one more try, as the owner may have mended the cause.
    const getsAnotherTry = each.status === "stopped" && !isSafetyStopped(each) && !run.children.hasRunHere(thread);
    return getsAnotherTry ? { ...each, status: "queued" } : each;
  });
  await run.ledger.refresh();
  await showOutage(run, seen);
  run.children.show(seen.map(describeChild));
  return seen;
}

const isSafetyStopped = ({ status, row }: Seen) => status === "stopped" && stopIn(row?.waiting)?.safety === true;

/** The children share one goal, so one child's safety stop stops them all. The owner is told of every safety stop. */
async function stopAllForSafety(state: State, run: RunContext): Promise<Stop> {
  await run.children.stop();
  const stops = (await look(state, run)).filter(isSafetyStopped).flatMap(({ child, row }) =>
    (row?.waiting ?? []).map(({ id, text }) => ({
      thread: child.thread,
      id,
      text: `${headingOf(child)}: ${text}`,
    })),
  );
  const childStops = stops.map(({ thread, id }) => ({ thread, id }));
  return new Stop("blocked", stops.map(({ text }) => text).join("\n"), { safety: true, childStops });
}

/** Reports a child's outage as an outage of the parent too. */
async function showOutage(run: RunContext, seen: Seen[]): Promise<void> {
  const [outage] = seen.flatMap(({ row }) => (row?.live && settingsOf(row).outage) || []);
  if (outage?.next_try !== run.settings.outage?.next_try) await run.saveFindings({ outage });
}

async function waitForChange(run: RunContext, seen: Seen[], started: number, noun: string): Promise<void> {
  const atWork = seen.filter(({ status }) => status === "running").length + started;
  run.showActivity(`${plural(atWork, noun)} at work`);
  const wait = () => run.children.waitForChange();
  await (run.settings.outage || atWork === 0 ? run.lease.offTheClock(wait) : wait());
}

/**
 * A child may stop for a pause or a cancellation before its parent has noticed the request, and then looks ready to
 * start. The parent's hold is set before its children's, so reading it after their rows is sure to find it.
 */
async function isHeld(run: RunContext): Promise<boolean> {
  return (await readInbox(run.query, run.thread.id)).hold !== null;
}

/**
 * Returns the parent's stop. It mirrors the child that wakes first, or else a child that ran out of budget, or else the
 * first child.
 */
function stopFor(stopped: Seen[]): Stop {
  const rank = ({ row }: Seen) => stopIn(row?.waiting)?.wake_at ?? (row?.status === "halted" ? "a" : "b");
  const { child, row } = stopped.reduce((first, each) => (rank(each) < rank(first) ? each : first));
  const { text = "", raise, wake_at } = stopIn(row?.waiting) ?? {};
  const others = stopped.length > 1 ? ` (and ${stopped.length - 1} more)` : "";
  const reason = raise || wake_at ? text : `${headingOf(child)}${others}: ${text}`;
  return new Stop(row?.status as StopStatus, reason, { ...(raise && { raise }), ...(wake_at && { wake_at }) });
}

const headingOf = (child: Child) => (child.items.length > 0 ? `Item ${nameChild(child)}` : `In ${nameChild(child)}`);
