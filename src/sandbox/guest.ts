import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { foldersAbove } from "../base/paths.js";
import type { View } from "./toolchains/view.js";

/** What a sandbox needs, beyond the job's own settings, to hold another agent. */
export interface Guest {
  /** Its program and arguments. The files that they name are shown. */
  command: string[];
  /** A folder that it may keep its state in, and one with the sockets by which it reaches Longhaul. */
  home: string;
  sockets: string;
  /** The name of the socket that is to be reachable on a port. */
  forward?: string;
  hosts: string[];
  /** The owner's own files and folders that it may change. */
  writable: string[];
  /** Files that it must find empty, by the paths at which it sees them. */
  emptied: string[];
}

/** Where the guest finds its folders, and the supervisor's code. Only bubblewrap can show them under other paths. */
export const pathsOfGuest = ({ home, sockets }: Guest, isolated: boolean) =>
  isolated ? { home: "/dev/longhaul/home", sockets: "/dev/longhaul/sockets" } : { home, sockets };

/** A script is shown with the packages that it may import, and not with the folder that it lies in. */
export function showCommand(view: View, command: string[]): void {
  for (const word of command.filter((each) => isAbsolute(each) && existsSync(each))) {
    const file = view.show(word);
    for (const above of foldersAbove(file ?? word))
      for (const name of ["node_modules", "package.json"]) view.show(`${above}/${name}`);
  }
}
