import { sameJson } from "../base/text.js";
import { jobJsonSchema, parseJob, tidy } from "./parse.js";
import type { Printed } from "./print.js";
import type { Budget, Job } from "./schema.js";
import { shellOf, withSandbox } from "./shell.js";
import { durationMs } from "./units.js";

/*
 * Amends a thread with a whole job. The job in force also holds the flags of its runs, which a job file lacks. So only
 * what the owner has changed in the file applies, and an omitted key lifts no limit or protection.
 */

/** A job as its owner wrote it, without any flags. */
export interface WrittenJob {
  job: Job;
  /** What was written, before defaults filled it in. */
  given: Partial<Record<keyof Job, unknown>>;
  /** Set if it is a thread's job as `longhaul job` printed it. */
  printed?: Printed;
}

export function writtenJob(input: unknown): WrittenJob {
  return { job: parseJob(input), given: Object(tidy(input, jobJsonSchema)) };
}

/**
 * @param earlier The job that the owner edited: the file that they last gave, or the job in force if they printed that.
 * @param spent The budgets whose written total has been used up.
 */
export function rewriteJob(inForce: Job, earlier: Job, { job, given }: WrittenJob, spent: string[]): Job {
  const unlessEdited = <T>(part: (of: Job) => T): T => part(sameJson(part(earlier), part(job)) ? inForce : job);
  const patterns = (key: "protect" | "freeze" | "hide") =>
    editedList(inForce.workspace[key], earlier.workspace[key], job.workspace[key]);
  const addedChecks = missingFrom(earlier.done_when, inForce.done_when);
  const shell = withSandbox(job, shellOf(Object(given.tools).shell?.sandbox === undefined ? inForce : job).sandbox);
  return {
    ...job,
    workspace: {
      path: (Object(given.workspace).path === undefined ? inForce : job).workspace.path,
      ...{ protect: patterns("protect"), freeze: patterns("freeze"), hide: patterns("hide") },
      trust: unlessEdited((of) => of.workspace.trust),
      reveal: unlessEdited((of) => of.workspace.reveal),
      isolation: unlessEdited((of) => of.workspace.isolation),
    },
    setup: unlessEdited((of) => of.setup),
    models: {
      ...editedModels(inForce.models, earlier.models, job.models),
      escalate: unlessEdited((of) => of.models.escalate),
    },
    agent: unlessEdited((of) => of.agent),
    race: unlessEdited((of) => of.race),
    tools: {
      ...job.tools,
      shell: shell && {
        ...shell,
        network: editedNetwork(inForce, earlier, job, given),
        paths: unlessEdited((of) => shellOf(of).paths),
      },
    },
    done_when: [...job.done_when, ...missingFrom(job.done_when, addedChecks)],
    review: job.review === undefined ? inForce.review : job.review || unlessEdited((of) => of.review),
    budget: editedBudget(inForce.budget, earlier.budget, job.budget, namedTotals(given), spent),
  };
}

const namedTotals = ({ budget }: WrittenJob["given"]) =>
  Object.entries(Object(budget)).flatMap(([key, total]) => (total === undefined ? [] : (key as keyof Budget)));

const missingFrom = <T>(list: T[], items: T[]): T[] => items.filter((item) => !list.some((has) => sameJson(has, item)));

/** An entry is removed only if the owner deleted it from the list, or emptied the list. */
function editedList(inForce: string[] | undefined, earlier: string[] | undefined, written: string[] | undefined) {
  if (written === undefined) return inForce;
  if (written.length === 0 && earlier?.length !== 0) return written;
  return [...new Set([...written, ...missingFrom(earlier ?? [], inForce ?? [])])];
}

/** A file that explicitly turns the network off always wins, even if that line has not changed. */
function editedNetwork(inForce: Job, earlier: Job, job: Job, given: WrittenJob["given"]) {
  const networkOf = (of: Job) => shellOf(of).network;
  const isTurnedOff = !networkOf(job) && Object(given.tools).shell?.network !== undefined;
  return networkOf(!isTurnedOff && sameJson(networkOf(earlier), networkOf(job)) ? inForce : job);
}

/** A model or a price that a flag chose stays, until the file names another model for that role. */
function editedModels(inForce: Job["models"], earlier: Job["models"], written: Job["models"]): Job["models"] {
  const roles = Object.keys({ ...inForce, ...written }).filter((key) => key !== "escalate") as (keyof Job["models"])[];
  const edited = roles.map((role) => {
    const [before, now] = [Object(earlier[role]), Object(written[role])];
    if (sameJson(before, now)) return [role, inForce[role] ?? written[role]];
    if (before.model !== now.model) return [role, written[role]];
    const editedKeys = Object.keys({ ...before, ...now }).filter((key) => !sameJson(before[key], now[key]));
    return [role, { ...inForce[role], ...Object.fromEntries(editedKeys.map((key) => [key, now[key]])) }];
  });
  return Object.fromEntries(edited);
}

/** An unchanged total in the file never loosens a flag's limit, but it does revoke a raise that has not been used. */
function editedBudget(
  inForce: Budget,
  earlier: Budget,
  written: Budget,
  named: (keyof Budget)[],
  spent: string[],
): Budget {
  const counts = (key: keyof Budget) =>
    written[key] !== earlier[key] || (sizeOf(key, written) < sizeOf(key, inForce) && !spent.includes(key));
  const isLifted = (key: keyof Budget) => written[key] === undefined;
  const keys = named.filter((key) => counts(key) || isLifted(key));
  return { ...inForce, ...Object.fromEntries(keys.map((key) => [key, written[key]])) };
}

function sizeOf(key: keyof Budget, budget: Budget): number {
  const total = budget[key];
  if (total === undefined) return Number.POSITIVE_INFINITY;
  if (key === "deadline") return Date.parse(String(total));
  return key === "time" || key === "outage" ? durationMs(total) : Number(total);
}
