/*
 * The supervisor is the one long-lived program in a sandbox, and starts the commands there. Only this folder is mounted
 * for it, so its files import nothing but each other and Node's own modules. It speaks lines of JSON.
 */

/** Its one argument. */
export interface Setup {
  /** It has a process namespace of its own, so every other process that it sees is a command's. */
  isolated: boolean;
  /** The proxy's socket, and the allowed entries that name the owner's loopback and are to be forwarded. */
  proxy?: { socket: string; loopback: { host: string; port?: number }[] };
  /** A socket that is to be reachable on a port of the sandbox's loopback. */
  forward?: string;
}

/** The end of its input tells it to stop everything and exit. */
export type Request =
  /** A `duplex` command takes input. Its standard output is then reported as `data`, and only its errors as `output`. */
  | { type: "run"; id: number; argv: string[]; env: Record<string, string>; duplex?: boolean }
  | { type: "input"; id: number; base64: string }
  | { type: "stop"; id: number; graceMs: number };

export type SupervisorReport =
  | { type: "ready"; port?: number }
  | { type: "output" | "data"; id: number; base64: string }
  /** The command's first process has ended. `isAlive` says whether it has left others. */
  | { type: "exit"; id: number; exitCode: number; isAlive: boolean }
  | ({ type: "census" } & Census);

export interface Census {
  /** The last command that it has started. */
  latest: number;
  /** The commands that still have a process. */
  alive: number[];
  /** Whether any process is left, also one that cannot be traced to its command. */
  busy: boolean;
}

/** As a URL spells them. */
export const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** How long a process has to tidy up after SIGTERM. */
export const GRACE_MS = 2000;
/** Enough for the supervisor to ask processes to end, and then to make them. */
export const STOP_LIMIT_MS = 2 * GRACE_MS + 1000;
