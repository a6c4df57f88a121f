import { randomUUID } from "node:crypto";
import { OPEN_CHILDREN } from "./children.js";
import type { Query } from "./database.js";
import type { Lease } from "./lease.js";

/**
 * One action outside the workspace. Rows live outside the checkpoints, because the world does not rewind.
 *
 *     intent ─► done ─► undone        `intent`: committed before the call, so it may or may not have happened
 *        │ ╲                          `doubt`: as `intent`, but the target may still be working on it
 *        ▼  ╲► failed                 `failed`: it certainly did not happen
 *      doubt ─► done | failed
 *
 * A key belongs to at most one row that is an intent, in doubt or done.
 */
export interface Effect {
  id: string;
  key: string;
  /** The key is the owner's business key, and not a hash of the call. */
  keyed: boolean;
  thread: string;
  milestone: string;
  /** The position of the tool call in the transcript. */
  call: string;
  tool: string;
  reversible: boolean;
  /** Canonical JSON. */
  args: string;
  state: "intent" | "doubt" | "done" | "failed" | "undone";
  /** `kept` means that a person chose not to undo the action. */
  undo: "due" | "started" | "kept" | null;
  /** JSON of what the target answered. */
  result: string | null;
  /** Rises with every change to any row, so that a branch can tell what happened after it. */
  changed: number;
  /** The value of the `changed` counter when the row was created. */
  made: number;
  at: Date;
}

/** Which of a thread's reversible actions to undo. With no field, all of them. */
export interface UndoScope {
  milestone?: string;
  /** Only the actions made after this change number. */
  after?: number;
  /** A call to leave alone, because it is about to be made again anyway. */
  except?: string;
}

/** A scope that matches no new action, so that the compensator only finishes what is already due. */
export const ONLY_WHAT_IS_DUE: UndoScope = { after: Number.MAX_SAFE_INTEGER };

export type PlannedAction = Pick<Effect, "key" | "keyed" | "milestone" | "call" | "tool" | "reversible" | "args">;

const COLUMNS = `id, key, keyed, thread_id as thread, milestone, call, tool, reversible, args, state, undo, result,
  changed::float8, made::float8, at`;
export const HOLDS_KEY = "state in ('intent', 'doubt', 'done')";
const TOUCH = "changed = nextval('longhaul.effect_changes')";

const select = (query: Query, clause: string, values: unknown[]) =>
  query<Effect>(`select ${COLUMNS} from longhaul.effects ${clause}`, values);

/** Matches a thread's actions and its open children's, which become the parent's under one number on retirement. */
const WITH_CHILDREN = `thread_id in (select $1::text union all select id from longhaul.threads where ${OPEN_CHILDREN})`;
const OLDEST_FIRST = "order by made, at";
const NEWEST_FIRST = "order by made desc, at desc";

export const effectsSince = (query: Query, thread: string, changed: number): Promise<Effect[]> =>
  select(query, `where thread_id = $1 and changed > $2 ${OLDEST_FIRST}`, [thread, changed]);

/** What a thread's open children have done, or may have. */
export const effectsOfChildren = (query: Query, parent: string): Promise<Effect[]> =>
  select(query, `where ${WITH_CHILDREN} and thread_id <> $1 and ${HOLDS_KEY} ${OLDEST_FIRST}`, [parent]);

/** Returns the latest actions that happened or may have happened, oldest first. */
export async function recentEffects(query: Query, thread: string, limit: number): Promise<Effect[]> {
  return (
    await select(query, `where ${WITH_CHILDREN} and state <> 'failed' ${NEWEST_FIRST} limit $2`, [thread, limit])
  ).reverse();
}

/** Returns the actions whose outcome is unknown, oldest first. */
export const effectsInDoubt = (query: Query, thread: string): Promise<Effect[]> =>
  select(query, `where ${WITH_CHILDREN} and state in ('intent', 'doubt') ${OLDEST_FIRST}`, [thread]);

/** The tools without a business key with which the thread has done something, or may have. */
export async function unkeyedToolsUsed(query: Query, thread: string): Promise<string[]> {
  const sql = `select distinct tool from longhaul.effects where thread_id = $1 and not keyed and ${HOLDS_KEY} order by 1`;
  return (await query<{ tool: string }>(sql, [thread])).map(({ tool }) => tool);
}

/** Finds the same action, with the same tool and arguments, made by another thread of the family. */
export async function madeInFamily(query: Query, thread: string, { tool, args }: PlannedAction) {
  const clause = `where thread_id in (select longhaul.family($1)) and thread_id <> $1 and tool = $2 and args = $3
    and ${HOLDS_KEY} order by made desc limit 1`;
  return (await select(query, clause, [thread, tool, args]))[0];
}

export class EffectLedger {
  #seen = 0;

  constructor(private readonly lease: Lease) {}

  /** The newest change that this run has made or taken account of. */
  get seen(): number {
    return this.#seen;
  }

  markSeen(change: number): void {
    this.#seen = Math.max(this.#seen, change);
  }

  async holder(key: string): Promise<Effect | undefined> {
    return (await select(this.lease.db.query, `where key = $1 and ${HOLDS_KEY}`, [key]))[0];
  }

  async get(id: string): Promise<Effect | undefined> {
    return (await select(this.lease.db.query, "where id = $1", [id]))[0];
  }

  /**
   * The idempotency key that the target is sent. It changes after an undo, or the target would take the new call for a
   * repeat.
   */
  async idempotencyKey(key: string): Promise<string> {
    const undone = await this.lease.db.query("select from longhaul.effects where key = $1 and state = 'undone'", [key]);
    return undone.length === 0 ? key : `${key}#${undone.length + 1}`;
  }

  /** Commits the intent to make a call. Undefined if another thread has just taken the key. */
  async intend(planned: PlannedAction): Promise<Effect | undefined> {
    const id = randomUUID();
    await this.lease.query(
      `insert into longhaul.effects (id, thread_id, key, keyed, milestone, call, tool, reversible, args, state)
       select $3, $1, $4, $5, $6, $7, $8, $9, $10, 'intent' where longhaul.fence($1, $2) on conflict do nothing`,
      [id, planned.key, planned.keyed, planned.milestone, planned.call, planned.tool, planned.reversible, planned.args],
    );
    return this.#saw(await this.get(id));
  }

  /**
   * Changes a row, provided that it is still as it was read. Undefined if someone else got there first.
   * The write is fenced, so a process that stalled and lost its lease learns here that it must not go on to the call.
   */
  async change(
    effect: Effect,
    to: Partial<Pick<Effect, "state" | "undo" | "result" | "thread" | "milestone" | "call">>,
  ) {
    const { state, undo, result, thread, milestone, call } = { ...effect, ...to };
    await this.lease.query(
      `update longhaul.effects set state = $5, undo = $6, result = $7, thread_id = $8, milestone = $9, call = $10, ${TOUCH}
       where id = $3 and changed = $4 and (select longhaul.fence($1, $2))`,
      [effect.id, effect.changed, state, undo, result, thread, milestone, call],
    );
    // The row is read back, as a statement that was sent twice matches no row the second time.
    const now = await this.get(effect.id);
    return now?.state === state && now.undo === undo && now.thread === thread ? this.#saw(now) : undefined;
  }

  async markDue(scope: UndoScope): Promise<void> {
    const { milestone, after, except } = { milestone: null, after: 0, except: "", ...scope };
    await this.lease.query(
      `update longhaul.effects set undo = 'due'
       where thread_id = $1 and reversible and undo is null and ${HOLDS_KEY} and (select longhaul.fence($1, $2))
         and ($3::text is null or milestone = $3) and made > $4 and call <> $5`,
      [milestone, after, except],
    );
  }

  /** The newest action that is still to be undone. */
  async nextDue(): Promise<Effect | undefined> {
    const clause = `where thread_id = $1 and undo in ('due', 'started') and ${HOLDS_KEY} ${NEWEST_FIRST} limit 1`;
    return (await select(this.lease.db.query, clause, [this.lease.thread]))[0];
  }

  #saw(effect: Effect | undefined): Effect | undefined {
    this.markSeen(effect?.changed ?? 0);
    return effect;
  }
}
