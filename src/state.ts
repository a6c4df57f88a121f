import type { BaseMessage } from "@langchain/core/messages";
import {
  Annotation,
  type BaseChannel,
  BinaryOperatorAggregate,
  type Messages,
  messagesStateReducer,
} from "@langchain/langgraph";
import { INITIAL } from "./initial-state.js";
import type { Job, JobInput } from "./job/schema.js";
import { MIGRATION } from "./state-migration.js";

const MAX_MESSAGES = 40;

const latest = <T>(initial: T) => Annotation<T>({ reducer: (_, next) => next, default: () => initial });

/** A channel that has a migration. Its readers see the current shape, whichever saver it is loaded from. */
class Upgraded<T> extends BinaryOperatorAggregate<T> {
  constructor(
    private readonly initial: T,
    private readonly upgrade: (stored: T) => T,
  ) {
    super(
      (_, next) => upgrade(next),
      () => initial,
    );
  }

  override fromCheckpoint(stored?: T): this {
    return new Upgraded(stored === undefined ? this.initial : this.upgrade(stored), this.upgrade) as this;
  }
}

const amendments = new WeakSet<Job>();

/** Marks a job as allowed to replace the job in the state. Neither an input nor a state edit can carry this mark. */
export function asAmendment(job: Job): Job {
  amendments.add(job);
  return job;
}

/** Every channel is bounded in size. Data that grows with the number of steps is in tables: see db/. */
export const StateAnnotation = Annotation.Root({
  /** Zero until the thread has started. */
  version: latest(INITIAL.version),
  /** Fixed by the first input. Only the owner's amendment replaces it. */
  job: Annotation<Job>({ reducer: (first, next) => (amendments.has(next) ? next : first) }),
  /** The job that the plan was made for, until the planner has taken in an amendment. */
  formerJob: latest(INITIAL.formerJob),
  status: latest(INITIAL.status),
  reason: latest(INITIAL.reason),
  waiting: new Upgraded(INITIAL.waiting, MIGRATION.waiting),
  /** The owner's hints, answers and objections, which every prompt repeats word for word. */
  steering: latest(INITIAL.steering),
  /** A digest of `steering` as the executor last read it. */
  steeringRead: latest(INITIAL.steeringRead),
  plan: latest(INITIAL.plan),
  /** What the executor said when it last finished a milestone. */
  closingWords: latest(INITIAL.closingWords),
  /** Set while the planner is at work. */
  planning: latest(INITIAL.planning),
  /** Failed attempts at this milestone since it was planned, or since a person last helped. */
  setbacks: latest(INITIAL.setbacks),
  best: latest(INITIAL.best),
  /** The progress of each `minimize` or `maximize` milestone, by its id. */
  improvements: latest(INITIAL.improvements),
  knowledge: latest(INITIAL.knowledge),
  window: latest(INITIAL.window),
  turn: new Upgraded(INITIAL.turn, MIGRATION.turn),
  delegation: latest(INITIAL.delegation),
  review: latest(INITIAL.review),
  checking: latest(INITIAL.checking),
  repeats: latest(INITIAL.repeats),
  processes: latest(INITIAL.processes),
  files: latest(INITIAL.files),
  effects: latest(INITIAL.effects),
  delivery: new Upgraded(INITIAL.delivery, MIGRATION.delivery),
  /** The threads that work on the items of a `parallel` milestone, or race. */
  children: latest(INITIAL.children),
  /** Set in a child thread: the work that its parent gave it. */
  assignment: latest(INITIAL.assignment),
  /** The conversation with the person, not with the model: the goal, questions, answers and reports. */
  messages: Annotation<BaseMessage[], Messages>({
    reducer: (old, added) => {
      const all = messagesStateReducer(old, added);
      return all.length > MAX_MESSAGES ? all.toSpliced(1, all.length - MAX_MESSAGES) : all;
    },
    default: () => [],
  }),
  /** The id of the last message from the person that has been acted on. */
  heard: latest(INITIAL.heard),
});

/** The input needs only one of these three. graph/input.ts turns it into a parsed job before anything is saved. */
export const InputAnnotation = Annotation.Root({
  job: StateAnnotation.spec.job as BaseChannel<Job, JobInput>,
  goal: Annotation<string>,
  messages: StateAnnotation.spec.messages,
});

export type State = typeof StateAnnotation.State;
/** What a node returns. `messages` are added, and every other channel is replaced. */
export type Update = Partial<State>;
