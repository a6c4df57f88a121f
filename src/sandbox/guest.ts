import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { foldersAbove } from "../base/paths.js";
import type { View } from "./toolchains/view.js";

/** What a sandbox needs, beyond the job's own settings, to hold another agent. */
export interface Guest {
  /** The agent's program and arguments. The files that they name are visible in the sandbox. */
  command: string[];
  /** `home` is a folder for the agent's state, and `sockets` holds the sockets by which it reaches Longhaul. */
  home: string;
  sockets: string;
  /** The name of the socket that is to be reachable on a port. */
  forward?: string;
  hosts: string[];
  /** The owner's own files and folders that the agent may change. */
  writable: string[];
  /** Files that must appear empty to the agent, given by their paths inside the sandbox. */
  emptied: string[];
}

/** Returns the agent's folders as it sees them. Only bubblewrap can mount them at other paths. */
export const pathsOfGuest = ({ home, sockets }: Guest, isolated: boolean) =>
  isolated ? { home: "/dev/longhaul/home", sockets: "/dev/longhaul/sockets" } : { home, sockets };

/** Exposes the files that a command names and the packages that they may import, but not their whole folders. */
export function showCommand(view: View, command: string[]): void {
  for (const word of command.filter((each) => isAbsolute(each) && existsSync(each))) {
    const file = view.show(word);
    for (const above of foldersAbove(file ?? word))
      for (const name of ["node_modules", "package.json"]) view.show(`${above}/${name}`);
  }
}
