import { nameItems } from "../plan/items.js";
import type { Approval } from "../run/turn.js";
import { answerable, covers, ofKind, type Waiting } from "../run/waiting.js";
import { decisionsIn } from "./children.js";
import { type Decision, verdictOn } from "./decisions.js";
import { lookAtChildren, type Reader, standingDecisions, type Thread } from "./read.js";

/** An action that has been put to the owner, and has not been made yet. */
export interface UnsentAction {
  id: string;
  tool: string;
  args: Record<string, unknown>;
  item?: string;
  warning?: string;
  /** Set if the owner has rejected this very call before. */
  rejected?: string;
  /** What has been decided on it so far. */
  decided?: Omit<Approval, "of">;
  /** All of its batch is decided, so a run may be sending it at this moment. */
  isFinal: boolean;
}

/** The actions of one reply. None is made until all are decided. */
export interface Batch {
  /** The thread whose inbox takes the decision, and its head. */
  thread: string;
  checkpoint: string;
  actions: UnsentAction[];
}

/** The thread's own batch, or else those of its children. */
export async function readBatches(reader: Pick<Reader, "db">, thread: Thread): Promise<Batch[]> {
  const { row, state, checkpoint } = thread;
  const own = answerable(state.waiting).filter((entry) => !entry.thread);
  if (own.length > 0) {
    const { verdicts = {}, cursor = 0 } = state.turn.phase === "calling" ? state.turn : {};
    // A run has taken these in, and then found that it must wait for the rest.
    const takenIn = Object.entries(verdicts).flatMap(([index, { of, ...decided }]) =>
      of && Number(index) >= cursor && !ofKind(own, "action").some((entry) => entry.index === Number(index))
        ? { ...of, decided }
        : [],
    );
    return batchOf({ thread: row.id, checkpoint }, own, await standingDecisions(reader, thread), takenIn);
  }
  return (await lookAtChildren(reader.db.query, row.id, state)).flatMap(({ child, row: childs }) => {
    if (!childs || childs.live) return [];
    const entries = childs.waiting.map((entry) => ({ ...entry, item: nameItems(child.items) }));
    return batchOf({ thread: child.thread, checkpoint: "" }, entries, decisionsIn(childs), []);
  });
}

function batchOf(
  inbox: Omit<Batch, "actions">,
  entries: Waiting[],
  decisions: Decision[],
  takenIn: Omit<UnsentAction, "isFinal">[],
): Batch[] {
  if (entries[0]?.kind !== "action") return [];
  const waiting = ofKind(entries, "action").map((entry) => {
    const { id, tool, args, item, warning, rejected } = entry;
    const decision = decisions.find((each) => covers(each, entry));
    return { id, tool, args, item, warning, rejected, decided: decision && verdictOn(id, decision) };
  });
  const isFinal = waiting.every(({ decided }) => decided);
  const actions = [...takenIn, ...waiting].map((action) => {
    const revised = decisions.findLast(({ each }) => each?.[action.id])?.each?.[action.id];
    return { ...action, decided: revised ?? action.decided, isFinal };
  });
  return [{ ...inbox, actions: actions.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })) }];
}
