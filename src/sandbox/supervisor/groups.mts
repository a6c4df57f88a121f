import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Census } from "./protocol.mjs";

/** Set for each command, so that a daemon that leaves its process group can still be traced to it. */
export const MARK = "LONGHAUL_COMMAND";

/** This script kills the process groups on its last line of input when the supervisor exits for any reason. */
const WATCHER = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -9 $groups';

/** Which processes belong to which command. Each command leads a process group of its own. */
export class Groups {
  readonly #leaders = new Map<number, number>();
  /** Kills the groups if the supervisor gets `kill -9`. A namespace ends with its supervisor, so it needs none. */
  readonly #watcher;
  #latest = 0;

  constructor(private readonly isolated: boolean) {
    if (isolated) return;
    this.#watcher = spawn("/bin/sh", ["-c", WATCHER], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    this.#watcher.stdin.on("error", () => {});
  }

  add(command: number, leader: number): void {
    this.#leaders.set(command, leader);
    this.#latest = command;
    this.#tellWatcher();
  }

  /** Lists the live commands, and forgets those with no process left, as their group ids may be reused. */
  census(): Census {
    const members = this.#members();
    const alive = [...this.#leaders.keys()].filter((command) => members.some((each) => each.command === command));
    for (const command of this.#leaders.keys()) if (!alive.includes(command)) this.#leaders.delete(command);
    this.#tellWatcher();
    return { latest: this.#latest, alive, busy: members.length > 0 };
  }

  /** Signals one command's processes, or all. Returns false if there are none. */
  signal(signal: NodeJS.Signals | 0, command?: number): boolean {
    const members = this.#members().filter((each) => command === undefined || each.command === command);
    for (const { target } of members) deliver(signal, target);
    return members.length > 0;
  }

  #members(): { target: number; command?: number }[] {
    const leaders = [...this.#leaders];
    if (!this.isolated)
      return leaders
        .map(([command, leader]) => ({ command, target: -leader }))
        .filter(({ target }) => deliver(0, target));
    return othersInNamespace().map(({ pid, group }) => ({
      target: pid,
      command: leaders.find(([, leader]) => leader === group)?.[0] ?? markOf(pid),
    }));
  }

  #tellWatcher(): void {
    this.#watcher?.stdin.write(`${[...this.#leaders.values()].map((leader) => -leader).join(" ")}\n`);
  }
}

function deliver(signal: NodeJS.Signals | 0, target: number): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

/** Reads a file under /proc for a process. Returns "" if the process has just ended. */
export function readAbout(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

/** The living processes but for this one and the namespace's init. */
function othersInNamespace(): { pid: number; group: number }[] {
  const pids = readdirSync("/proc").map(Number);
  return pids
    .filter((pid) => pid > 1 && pid !== process.pid)
    .flatMap((pid) => {
      // The fields follow the program's name, which stands in brackets and may hold any character.
      const [state, , group] = (readAbout(pid, "stat").split(") ").at(-1) ?? "").split(" ");
      return state && state !== "Z" ? { pid, group: Number(group) } : [];
    });
}

function markOf(pid: number): number | undefined {
  const variables = readAbout(pid, "environ").split("\0");
  return Number(variables.find((each) => each.startsWith(`${MARK}=`))?.slice(MARK.length + 1)) || undefined;
}
