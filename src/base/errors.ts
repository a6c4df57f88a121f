/** The request or the job file is wrong. Nothing was spent. */
export class UsageError extends Error {
  override readonly name = "UsageError";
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

export type StopStatus = "halted" | "blocked" | "failed" | "paused" | "sleeping" | "cancelled";

/** Thrown anywhere below a node to end the run. The node's work is dropped, and a resume runs it again. */
export class Stop extends Error {
  /**
   * @param resumption For `halted`, a `--budget` value that would let the thread go on. For `sleeping`, when it wakes.
   * For a child, that it is not to be resumed.
   */
  constructor(
    readonly status: StopStatus,
    reason: string,
    readonly resumption: { raise?: string; wake_at?: string; final?: boolean } = {},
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
