import type { Stop } from "../base/errors.js";
import type { Failure } from "../check-results/outcome.js";
import type { RunContext } from "../run/context.js";
import type { Dispute } from "../run/turn.js";
import type { PersonNeeded } from "../run/waiting.js";
import type { State, Update } from "../state.js";

/** Works on the current milestone in the thread's checkout. Only checks, and never the executor, accept the work. */
export interface Executor {
  /** Takes the attempt as far as its next checkpoint, which follows each model call and each change. */
  advance(attempt: State, run: RunContext): Promise<Progress>;
}

export type Progress = (Working | Claimed | GaveUp | Suspended) & {
  update: Update;
  /** The number of the step that is now complete, if one is. */
  step?: number;
};

interface Working {
  kind: "working";
}

/** The executor says that the milestone is done. */
interface Claimed {
  kind: "claimed";
  summary: string;
  dispute?: Dispute;
}

interface GaveUp {
  kind: "gave up";
  failure: Failure;
}

/** The attempt continues once a person has decided, or a sleep is over. */
interface Suspended {
  kind: "suspended";
  until: PersonNeeded | Stop;
}
