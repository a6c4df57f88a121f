/** The request or the job file is wrong. Nothing was spent. */
export class UsageError extends Error {
  override readonly name = "UsageError";
  /** The command or flag that takes the next step. The message leaves it out, as the page shows messages too. */
  readonly onCommandLine?: string;

  constructor(message?: string, options?: ErrorOptions & { onCommandLine?: string }) {
    super(message, options);
    this.onCommandLine = options?.onCommandLine;
  }
}

/** Another live process owns the thread, or the folder it works in. */
export class BusyError extends Error {
  override readonly name = "BusyError";

  /** @param thread The thread that is running elsewhere. */
  constructor(
    message: string,
    readonly thread: string,
  ) {
    super(message);
  }
}

/** The database cannot be reached or used. Every superstep that finished before is safe. */
export class DatabaseError extends Error {
  override readonly name = "DatabaseError";
}

/** GitHub refused, or could not be reached. The message names the cause, for the owner. */
export class ForgeError extends Error {
  /** @param mayHaveHappened The request may have been carried out although no answer came. */
  constructor(
    message: string,
    readonly mayHaveHappened = false,
  ) {
    super(message);
  }
}

export type StopStatus = "halted" | "blocked" | "failed" | "paused" | "sleeping" | "cancelled";

/** Details of how a stopped thread can be resumed. */
export interface Resumption {
  /** For a halted thread: a `--budget` value that would let it go on. */
  raise?: string;
  /** The part of the job that its owner may have to change first. */
  change?: "model" | "sandbox";
  /** For a sleeping thread: when it wakes. */
  wake_at?: string;
  /** For a child thread: none of its items could be done, and the child will not try again. */
  final?: boolean;
  /** A provider stopped the work for safety. Only the owner can resume the thread after such a stop. */
  safety?: boolean;
  /** For a parent's safety stop: the stops of its children that it reports, and that resuming it lifts. */
  childStops?: { thread: string; id: string }[];
}

/** Thrown anywhere below a node to end the run. The node's work is dropped, and a resume runs it again. */
export class Stop extends Error {
  constructor(
    readonly status: StopStatus,
    reason: string,
    readonly resumption: Resumption = {},
  ) {
    super(reason);
  }
}

export const sleepFor = (ms: number, reason: string): Stop =>
  new Stop("sleeping", reason, { wake_at: new Date(Date.now() + ms).toISOString() });

export function messageOf(error: unknown): string {
  // A refused connection to a host with several addresses is an AggregateError with an empty message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
