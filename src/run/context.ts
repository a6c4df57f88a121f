import type { Estimates } from "../budget/estimates.js";
import type { SpendLedger } from "../budget/ledger.js";
import type { CustomCheck } from "../check-results/outcome.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import type { FolderSecrets } from "../checkout/secrets/folder-secrets.js";
import type { Database, Query } from "../db/database.js";
import type { EffectLedger } from "../db/effects.js";
import type { Lease } from "../db/lease.js";
import type { ThreadRow } from "../db/threads.js";
import type { Transcript } from "../db/transcript.js";
import type { Event } from "../events/events.js";
import type { Budget, Job } from "../job/schema.js";
import type { Findings, Grant, Settings } from "../job/settings.js";
import type { Chat } from "../models/chat.js";
import type { Model, Providers, Role } from "../models/resolve.js";
import type { Sizes } from "../models/sizes.js";
import type { Plan } from "../plan/plan.js";
import type { OutsideTool } from "../tools/action.js";
import type { ChildRuns } from "./child-runs.js";
import type { RunFolder } from "./folder.js";
import type { Telemetry } from "./telemetry.js";

/** What all the runs of one process share. */
export interface Services extends Providers {
  db: Database;
  home: string;
  tools?: readonly OutsideTool[];
  checks?: readonly CustomCheck[];
  /** The default for `budget.outage`. If neither is set, a failing call is tried seven times. */
  outage?: string;
  /** For a child that runs in its parent's process, the tools of the MCP servers that the parent has started. */
  mcpTools?: OutsideTool[];
  /** On a server or a worker: whether a thread that was submitted over the API may be granted this. */
  mayGrant?(grant: Grant): boolean;
  /** The id of the worker that this process is, if it is one. */
  worker?: string;
  /** Wraps a run's model calls and outside tools. An evaluation injects its faults here. */
  wrap?: { chat(chat: Chat): Chat; tool(tool: OutsideTool): OutsideTool };
}

/** Everything that one superstep works with, apart from the state. All its fields are read-only. */
export interface RunContext {
  readonly services: Services;
  readonly thread: Pick<ThreadRow, "id" | "name" | "root" | "parent">;
  readonly job: Job;
  readonly plan: Plan;
  /** The end of the transcript's branch when this superstep began. */
  readonly head: number | null;

  /** Use this only for reads. Writes go through the lease, which fences them. */
  readonly query: Query;
  readonly lease: Lease;
  readonly transcript: Transcript;
  readonly effects: EffectLedger;
  readonly ledger: SpendLedger;
  readonly estimates: Estimates;
  readonly telemetry: Telemetry;

  readonly settings: Readonly<Settings>;
  saveFindings(change: Findings): Promise<void>;
  /** The job's budget, with any totals that were raised later. */
  readonly budget: Budget;
  /** @param requested For an agent: the model that one of its requests names. */
  model(role: Role, requested?: string): Model;
  sizes(role: Role): Sizes;
  /** False if only an agent is named, so that there is no planner, summarizer or judge. */
  readonly hasOwnModel: boolean;

  readonly folder: RunFolder;
  /** Throws until the folder is open. */
  readonly checkout: HeldCheckout;
  /** The tools of the host program and, once `connect` has been called, of the job's MCP servers. */
  readonly outside: OutsideTool[];
  connect(signal?: AbortSignal): Promise<void>;

  readonly children: ChildRuns;

  readonly secrets: FolderSecrets;
  /** Redacts Longhaul's own credentials and the secrets of the owner's folder. */
  redact(text: string): string;
  /** Runs `work` only on this run's first call with that task name. */
  once<T>(task: string, work: () => T): T | undefined;
  record(event: Event): Promise<void>;
  /** Announces slow work: a model call, a tool or a check. */
  showActivity(text: string): void;

  /** Fires when the call in flight must end at once. Its reason is what to throw. */
  readonly signal: AbortSignal;
  /** Like `signal`, but a pause or a spent budget does not fire it, as an interrupted action would be in doubt. */
  readonly finalSignal: AbortSignal;
  /** Waits between two calls. Whatever would end the run ends the wait at once, by throwing. */
  wait(ms: number, reason: string): Promise<void>;
}

/** The part of the context that a function uses. */
export type Using<Member extends keyof RunContext> = Pick<RunContext, Member>;

/** Whether any worker could go on with this process's threads. */
export const suitsAnyWorker = ({ tools, checks, models, wrap }: Services): boolean =>
  !tools?.length && !checks?.length && !models && !wrap;
