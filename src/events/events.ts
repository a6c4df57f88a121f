import { plural, shellWord } from "../base/text.js";
import { ITEMS } from "./items.js";
import { STRATEGIES } from "./strategies.js";
import { type WordedEvent, worded } from "./worded.js";

export type { EventKind, WordedEvent } from "./worded.js";

/*
 * All that can happen to a thread, apart from its conversation. An event is stored as its type and its fields, and is
 * worded only when a person reads it. Code reads the fields and never the words, so the words may change at any time.
 * Stored events outlive releases: a type or a field may be added, but not changed or removed.
 */

/** A longer field is stored with its middle taken out. */
export const MAX_FIELD_CHARS = 4000;

const notice = (text: string) => worded("notice", text);

const RESTORE_CAUSES = {
  checkpoint: "Went back to the checkpoint's files",
  interrupted_step: "Undid an interrupted step",
  failed_setup: "Undid a failed setup",
  trial_of_checks: "Undid what a trial of the checks changed",
  checks: "Undid what the checks changed",
  protected_files: "Put back protected files",
  failed_milestone: "Undid the work on",
  worse_attempt: "Went back to the best attempt",
  dropped_round: "Undid the change of",
};
export type RestoreCause = keyof typeof RESTORE_CAUSES;

const commandToPack = (folder: string) => `tar -cf rescued.tar -C ${shellWord(folder)} .`;

const AFTER_FAILURE = {
  retry: "Sent back for attempt",
  escalate: "A stronger model takes over.",
  lose: "It is out of the race.",
  skip: "Going on without it.",
  replan: "Replanning.",
  repair: "Planning a repair.",
  stuck: "No replans are left.",
};
export type AfterFailedAttempt = keyof typeof AFTER_FAILURE;

const PLANS = {
  plan_proposed: (event: { first: boolean; within?: string; milestones: number; plan: string }) => {
    const whose = event.first ? "Plan" : "New plan";
    const title = event.within ? `Plan for ${event.within}` : whose;
    return worded("plan", `${title}: ${plural(event.milestones, "milestone")}`, event.plan);
  },
  milestone_started: (event: { name: string; title: string }) =>
    worded("milestone", `Started ${event.name}: ${event.title}`),
  milestone_verified: (event: { name: string; title: string }) =>
    worded("milestone", `Verified ${event.name}: ${event.title}`),
  /** `falseClaim`: the model said that it was done, and a check showed that it was not. */
  setback: (event: {
    subject: string;
    cause: string;
    next: AfterFailedAttempt;
    attempt?: number;
    falseClaim?: boolean;
  }) => {
    const next = AFTER_FAILURE[event.next] + (event.next === "retry" ? ` ${event.attempt}.` : "");
    return worded("setback", `${event.subject}: ${event.cause} ${next}`);
  },
  compacted: (event: { messages: number; summarized: boolean; tokens: number }) => {
    const into = event.summarized ? "a summary" : "a digest, as the summarizer gave none";
    return worded(
      "compaction",
      `Compacted ${event.messages} messages into ${into}. The prompt is about ${event.tokens} tokens.`,
    );
  },
};

const CHECKS = {
  checked: (event: { check: string; pass: boolean; evidence: string }) =>
    worded(event.pass ? "check_passed" : "check_failed", event.check, event.evidence),
  check_passed_early: (event: { check: string; before: string }) =>
    worded("weak_check", `${event.check} already passed before ${event.before} began`),
  pattern_unmatched: (event: { pattern: string; near?: string }) =>
    worded(
      "weak_check",
      `"${event.pattern}" matches no file, so it protects nothing.${event.near ? ` Did you mean ${event.near}?` : ""}`,
    ),
  check_undermined: (event: { cause: string }) => worded("tampering", `Sent back, as ${event.cause}`),
  dependencies_reset: (event: { paths: string; fate: "undone" | "rebuilt" }) => {
    const fate = event.fate === "undone" ? "That was undone" : "`setup` built them anew";
    return worded("tampering", `The model changed installed packages: ${event.paths}. ${fate} before the checks.`);
  },
  hidden_within_reach: (event: { by: string }) =>
    worded("weak_check", `Hidden files are not safe from ${event.by}, which the sandbox does not hold back.`),
  dependencies_not_kept: () =>
    worded(
      "weak_check",
      "The installed packages take over 2 GB, so a change to them cannot be undone. The report would name it.",
    ),
  check_overruled: (event: { check: string; why: string }) =>
    worded("weak_check", `The planner's check ${event.check} was dropped, as ${event.why}`),
  check_flaky: (event: { check: string }) =>
    worded(
      "weak_check",
      `${event.check} is flaky: it failed, and then passed on the same files. Give it \`repeat\` to demand more.`,
    ),
  check_dropped: (event: { check: string }) => worded("weak_check", `A replan dropped ${event.check}`),
  /** `key` binds an opinion to one check and one snapshot. */
  judge_agreed: (event: { rubric: string; reason: string; key: string }) =>
    worded("opinion", `A judge agreed: ${event.rubric} (${event.reason})`, event.key),
  person_agreed: (event: { question: string; key: string }) =>
    worded("opinion", `A person said yes: ${event.question}`, event.key),
  opinion_kept: (event: { opinion: string; key: string }) => worded("opinion", event.opinion, event.key),
  protected_write_refused: (event: { tool: string; path: string }) =>
    worded("tampering", `Refused ${event.tool} on the protected file ${event.path}`),
  protected_files_changed: (event: { paths: string }) =>
    worded("tampering", `Protected files were tampered with, and have been put back: ${event.paths}`),
  /** `proof` binds the verdict to the snapshot and the checks. */
  job_verified: (event: { reason: string; proof: string }) => worded("verified", event.reason, event.proof),
  unproven_status: (event: { status: string }) =>
    notice(`The state says ${event.status}, but no record confirms that, so it is ignored.`),
};

const FILES = {
  /** `rescued` is the snapshot of what was replaced, and `target` of what replaced it. `prune` must keep both. */
  files_restored: (event: {
    cause: RestoreCause;
    of?: string;
    paths: string;
    rescued: string;
    target?: string;
    command: string;
  }) =>
    worded("restore", `${RESTORE_CAUSES[event.cause]}${event.of ? ` ${event.of}` : ""}: ${event.paths}`, event.command),
  /** `rescued` is the snapshot that holds the edits, in case the model overwrites them. */
  edits_kept: (event: { paths: string; running?: boolean; rescued?: string; command?: string }) => {
    const when = event.running ? "between two calls" : "while the thread was stopped";
    return worded("notice", `Kept changes made ${when}: ${event.paths}`, event.command);
  },
  not_kept: (event: { paths: string }) =>
    worded(
      "safety_copy",
      `Too large to keep a copy of, or unreadable, so no rollback can bring them back: ${event.paths}`,
    ),
  copy_kept: (event: { paths: string; command: string }) =>
    worded("safety_copy", `A call changed or removed files that no snapshot holds: ${event.paths}`, event.command),
  earlier_kept: (event: { paths: string; command: string }) =>
    worded(
      "safety_copy",
      `Left as you have them, though a call that was cut off may have changed or removed them first: ${event.paths}`,
      event.command,
    ),
  copies_put_back: (event: { paths: string }) => worded("safety_copy", `Put back from their backups: ${event.paths}`),
  change_not_undone: (event: { paths: string; command: string }) =>
    worded("safety_copy", `Left as a command changed them, as they may be in use: ${event.paths}`, event.command),
  moved_aside: (event: { paths: string; command: string }) =>
    worded("safety_copy", `Moved out of the way of the files that were put back: ${event.paths}`, event.command),
  not_put_back: (event: { paths: string }) =>
    worded("safety_copy", `Not put back, as something too large to move is in their place: ${event.paths}`),
  lost_for_good: (event: { paths: string; spared: string }) => {
    const spared = event.spared && `. These new files may hold them, and so were not deleted: ${event.spared}`;
    return worded("safety_copy", `A call changed or removed files of which there is no copy: ${event.paths}${spared}`);
  },
  shown_read_only: (event: { paths: string }) => notice(`Too large to copy, and so shown read-only: ${event.paths}`),
  caught_up: (event: { paths: string; conflicts: string }) =>
    notice(
      `Took in your changes: ${event.paths}${event.conflicts && `. The model is to make its own again in: ${event.conflicts}`}`,
    ),
  landed: (event: { folder: string; paths: string; command?: string }) =>
    worded("landing", `Changed in ${event.folder}: ${event.paths}`, event.command),
  landing_replaced: (event: { paths: string; folder: string }) =>
    worded(
      "safety_copy",
      `The work replaced or deleted ignored or large files of yours: ${event.paths}`,
      commandToPack(event.folder),
    ),
  landing_kept: (event: { paths: string }) =>
    notice(`Left as you have them, as you have changed the same or neighbouring lines: ${event.paths}`),
  waiting_for_folder: (event: { thread: string }) =>
    notice(`Waiting for thread ${event.thread}, which works in place in your folder. The work lands once it stops.`),
  results_not_applied: (event: { paths: string }) =>
    notice(`Ignored files may hold unverified work, so only --unverified applies these: ${event.paths}`),
  repositories_removed: (event: { paths: string }) =>
    notice(`A repository that the model makes is not delivered, so the final checks ran without: ${event.paths}`),
  deleted_put_back: (event: { paths: string }) =>
    notice(`Deleting ignored files is not delivered, so these were put back before the checks: ${event.paths}`),
  built_reset: (event: { paths: string; folder?: string }) =>
    notice(
      `Changes to these do not count, and were undone before the final checks: ${event.paths}. Files in the workspace that are the result can be named in \`workspace.trust\`.${event.folder ? ` The changed versions are in ${event.folder}` : ""}`,
    ),
  ignored_not_on_branch: (event: { paths: string; folder: string }) =>
    worded(
      "safety_copy",
      `A branch cannot carry ignored files or other repositories, so the final checks ran without the changes to these: ${event.paths}`,
      commandToPack(event.folder),
    ),
  not_in_copy: (event: { paths: string }) => notice(`Too large or unreadable, and so not in the copy: ${event.paths}`),
  not_on_branch: (event: { paths: string; folder: string }) =>
    notice(
      `Not on the branch, as their repository is no submodule that is checked out: ${event.paths}. They are in ${event.folder}`,
    ),
  no_sandbox: (event: { problem: string }) =>
    notice(
      `Commands run without a sandbox: ${event.problem}. They can reach all that you can, and a process that detaches itself outlives the run.`,
    ),
  hosts_not_enforced: () =>
    notice("Without a sandbox, the list of hosts binds only `fetch` and the programs that choose to use its proxy."),
  cache_is_cold: (event: { path: string }) =>
    notice(
      `Builds start without ${event.path}. This machine cannot lay a folder over it, and it is too large to copy.`,
    ),
  first_process: () =>
    notice(
      "The model has started a background process. While one runs, every change to the files counts as the model's, so pause before you edit.",
    ),
  command_cut_off: (event: { call: string; output: string }) => {
    const output = event.output && ` Its output so far:\n${event.output}`;
    return notice(`Cut off ${event.call}. What it did to files that git ignores may stay.${output}`);
  },
  guidance_left_out: (event: { problem: string }) => notice(event.problem),
  tool_left_out: (event: { problem: string }) => notice(event.problem),
  no_repository: (event: { folder: string }) =>
    notice(`The workspace is no git repository, so there will be no branch. The work stays in ${event.folder}`),
  uncommitted_changes: () =>
    notice(
      "Your uncommitted changes are in the copy. Unless you agree, they reach the branch only in files that the model changes.",
    ),
  branch_not_moved: (event: { problem: string }) => notice(event.problem),
  tool_notice: (event: { notice: string }) => notice(event.notice),
};

const ACTIONS = {
  action_done: (event: { action: string }) => worded("effect", `Done: ${event.action}`),
  action_not_repeated: (event: { action: string }) => worded("effect", `Not made again: ${event.action}`),
  action_stays: (event: { action: string }) =>
    worded("effect", `Stays done, and will not be made again: ${event.action}`),
  action_undone: (event: { action: string }) => worded("effect", `Undone: ${event.action}`),
  action_listed: (event: { tool: string; args: string }) =>
    worded("dry_run", `Dry run, not made: ${event.tool} ${event.args}`),
};

const MODELS = {
  retrying: (event: { wait: string; problem: string }) => notice(`Trying again in ${event.wait}. ${event.problem}`),
  turn_refused: (event: { role: string; problem: string }) =>
    notice(`The provider refused the ${event.role}'s turn: ${event.problem}`),
  window_learned: (event: { model: string; window: number }) =>
    notice(
      `${event.model} refused a prompt as too long. Its window now counts as ${event.window}, until the thread's model is changed.`,
    ),
  output_limit_raised: (event: { model: string; limit: number }) =>
    notice(`The reasoning of ${event.model} filled its output limit, which is now ${event.limit}.`),
  pictures_refused: (event: { model: string; problem: string }) =>
    notice(`${event.model} refused a picture, and gets no more until the thread's model is changed. ${event.problem}`),
  too_many_tools: (event: { model: string; count: number; tools: string }) =>
    notice(
      `The job has ${event.count} tools, more than the provider of ${event.model} takes, so it is not offered these: ${event.tools}. Choose the ones it needs with mcp.NAME.tools.`,
    ),
  summarizer_failed: (event: { problem: string }) => notice(`The summarizer failed. ${event.problem}`),
  embeddings_failed: (event: { model: string; problem: string }) =>
    notice(`Facts are found by words only, as ${event.model} failed: ${event.problem}`),
  budget_nearly_spent: (event: { budgets: string }) => notice(`80% of the budget is spent: ${event.budgets}`),
};

const THREADS = {
  decided: (event: {
    waiting: string;
    decision: string;
    edited: boolean;
    by?: string;
    when: string;
    subject: string;
    /** For an action: the mark of the call as it was asked about. */
    call?: string;
    note: string;
  }) => {
    const how = `${event.decision}${event.edited ? ", edited," : ""}${event.by ? ` by ${event.by}` : ""}`;
    return worded("decision", `${event.waiting}: ${how} at ${event.when} (${event.subject})`, event.note);
  },
  decision_ignored: (event: { problem: string }) => notice(`Ignored a decision. ${event.problem}`),
  steered: (event: { note: string }) => worded("decision", `Steering: ${event.note}`),
  /** Only on a thread that was completed before schema 8. */
  note_came_late: (event: { note: string }) =>
    worded("decision", `This note came at the end, and no model may have read it: ${event.note}`),
  amended: (event: { by?: string; when: string; changes: string }) =>
    worded("decision", `The job was amended${event.by ? ` by ${event.by}` : ""} at ${event.when}`, event.changes),
  state_edited: (event: { channels: string }) =>
    worded("decision", `State was edited: ${event.channels || "no change"}`),
  person_needed: (event: { waiting: string; reason: string }) =>
    worded("stop", `needs_human (${event.waiting}): ${event.reason}`),
  /** `changed` lists the files that differ from the baseline. */
  stopped: (event: { status: string; reason: string; changed?: string }) =>
    worded("stop", `${event.status}: ${event.reason}`, event.changed),
  taken_over: (event: { step: number }) => ({
    ...worded("crash", "Taken over from a process that died."),
    step: event.step,
  }),
  rewound: (event: { point: string }) => notice(`Rewound to ${event.point}.`),
  forked: (event: { parent: string; point: string }) => notice(`Forked from ${event.parent} at ${event.point}.`),
  fork_not_ready: (event: { problem: string }) => notice(`${event.problem}\nA resume will try again.`),
  worker_failed: (event: { problem: string }) => notice(`A worker could not run it: ${event.problem}`),
  pushed: (event: { commit: string; url: string }) => notice(`Pushed ${event.commit.slice(0, 8)} for ${event.url}`),
  notify_failed: (event: { problem: string }) => notice(`notify failed: ${event.problem}`),
};

const WORDING = { ...PLANS, ...ITEMS, ...STRATEGIES, ...CHECKS, ...FILES, ...ACTIONS, ...MODELS, ...THREADS };

type Wording = typeof WORDING;
type FieldsOf<Type extends keyof Wording> = Parameters<Wording[Type]> extends [infer Fields] ? Fields : unknown;

/** `milestone` is the one that was current, on the events that tell how its attempts went. */
export type Event = { [Type in keyof Wording]: { type: Type; milestone?: string } & FieldsOf<Type> }[keyof Wording];

export function wordEvent(event: Event): WordedEvent {
  const words = (WORDING[event.type] as (event: Event) => WordedEvent)(event);
  return event.milestone === undefined ? words : { ...words, milestone: event.milestone };
}
