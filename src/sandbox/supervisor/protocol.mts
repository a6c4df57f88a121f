/*
 * The supervisor is the one long-lived program in a sandbox, and starts the commands there. Only this folder is mounted
 * for it, so its files import only each other and Node's own modules. Its messages are lines of JSON.
 */

/** The supervisor's only command-line argument, passed as JSON. */
export interface Setup {
  /** The supervisor has its own process namespace, so every other process that it sees belongs to a command. */
  isolated: boolean;
  /** The proxy's socket, and the allowed entries that name the owner's loopback and are to be forwarded. */
  proxy?: { socket: string; loopback: { host: string; port?: number }[] };
  /** A socket that is to be reachable on a port of the sandbox's loopback. */
  forward?: string;
}

/** A message to the supervisor. When its input ends, the supervisor stops every command and exits. */
export type Request =
  /** A `duplex` command takes input. Its standard output is reported as `data`, and only its errors as `output`. */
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
  /** The id of the last command that the supervisor has started. */
  latest: number;
  /** The commands that still have a process. */
  alive: number[];
  /** Whether any process is left, also one that cannot be traced to its command. */
  busy: boolean;
}

/** The loopback hosts, spelled as in a URL. */
export const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/** How long a process has to tidy up after SIGTERM. */
export const GRACE_MS = 2000;
/** Long enough for the supervisor to send SIGTERM, wait, and then send SIGKILL. */
export const STOP_LIMIT_MS = 2 * GRACE_MS + 1000;
