import type { Effects } from "./actions/branches.js";
import { NOTHING_CHECKED } from "./checks/record.js";
import { NO_KNOWLEDGE } from "./context/knowledge.js";
import type { Window } from "./context/window.js";
import type { Job } from "./job/schema.js";
import { type Assignment, NO_CHILDREN } from "./plan/children.js";
import type { Improvement } from "./plan/improvement.js";
import { NO_PLAN } from "./plan/plan.js";
import { NO_REPEATS } from "./plan/repeats.js";
import type { Files } from "./run/files.js";
import { NEW_ATTEMPT } from "./run/turn.js";
import type { Waiting } from "./run/waiting.js";
import type { Processes } from "./sandbox/session.js";
import type { Best, Delegation, Delivery, Planning, Review, Status } from "./state-types.js";

/** The state before the first checkpoint. It is not in state.ts, so that reading a thread need not load LangGraph. */
export const INITIAL = {
  version: 0,
  formerJob: null as Job | null,
  status: "running" as Status,
  reason: "",
  waiting: [] as Waiting[],
  steering: [] as string[],
  steeringRead: "",
  plan: NO_PLAN,
  closingWords: "",
  planning: { why: "first", turns: 0, refusals: 0 } as Planning | null,
  setbacks: 0,
  best: null as Best | null,
  improvements: {} as Record<string, Improvement>,
  knowledge: NO_KNOWLEDGE,
  window: { head: null, length: 0, tokens: 0, limit: 0 } as Window,
  turn: NEW_ATTEMPT,
  delegation: null as Delegation | null,
  review: null as Review | null,
  checking: NOTHING_CHECKED,
  repeats: NO_REPEATS,
  processes: { started: 0, running: [] } as Processes,
  files: null as Files | null,
  effects: { seen: 0, suspect: [] } as Effects,
  delivery: null as Delivery | null,
  children: NO_CHILDREN,
  assignment: null as Assignment | null,
  heard: null as string | null,
};
