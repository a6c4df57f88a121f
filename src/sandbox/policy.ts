import { existsSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { Env } from "../base/environment.js";
import { foldersAbove, isWithin } from "../base/paths.js";
import { socketsIn } from "../job/hosts.js";
import type { ShellConfig } from "../job/schema.js";
import type { Guest } from "./guest.js";
import type { Layer } from "./layers.js";
import type { Masks } from "./masks.js";
import type { StandIns } from "./stand-ins.js";
import { View } from "./toolchains/view.js";

/** The owner's repository around a workspace. */
export interface Surroundings {
  /** The repository's working tree and git directory, which commands may read. */
  repository: string[];
  /** The path at which commands see the workspace. A checkout appears at the path of the folder that it copies. */
  shownAt: string;
  /** Each `.git` in the workspace, relative to it. Commands may read them. */
  gits: string[];
  /** Set if the job hides files. Lists all of git's directories, which commands must then not read. */
  history?: string[];
  /** Paths in the workspace at which commands see the owner's own files, read-only. */
  shared?(): readonly string[];
  /** Shared folders: folders of another checkout that are mounted as overlays in this one. */
  borrowed?: BorrowedFolder[];
}

export interface BorrowedFolder {
  /** Relative to the workspace. */
  path: string;
  below: string;
  /** Where the kernel keeps its working files. */
  work: string;
}

/** What a sandboxed command may see and change. All paths are real and absolute. */
export interface SandboxPolicy extends Omit<Surroundings, "repository"> {
  folder: string;
  /** Hides home folders, temporary folders, service sockets and Longhaul's own data, with some exceptions. */
  view: View;
  /** Longhaul's data, which stays hidden even inside the workspace. */
  data: string;
  /** Files in the workspace that may not be changed. */
  readOnly: string[];
  /** The sockets that the job allows. */
  sockets: string[];
  /** Other versions of files around the workspace. Only bubblewrap can show them. */
  standIns?: StandIns;
}

/** The mounts that are decided each time a sandbox starts. */
export interface Mounts {
  caches: Layer[];
  /** For each file that the view replaces, the file that holds its text. */
  replacements: Map<string, string>;
  /** The files in the workspace that may not be seen. */
  masks?: Masks;
  /** For a sandbox with a supervisor: the folder of its code, and the socket of its proxy. */
  supervisor?: { code: string; socket?: string };
  guest?: Guest;
}

const real = (paths: string[]) => [...new Set(paths.filter(existsSync).map((path) => realpathSync(path)))];

export function policyFor(
  config: ShellConfig,
  folder: string,
  data: string,
  env: Env,
  around?: Surroundings,
): SandboxPolicy {
  const { repository = [], shownAt = folder, gits = [".git"], ...rest } = around ?? {};
  const home = env.HOME || homedir();
  const usual = ["/home", "/root", "/Users", "/tmp", "/var/tmp", "/run", "/mnt", "/media"];
  const hidden = real([home, data, tmpdir(), ...usual]).filter((path) => path !== "/");
  const view = new View(real([home])[0] ?? home, hidden, [folder, shownAt]);
  view.trace(home);

  // A package inside a monorepo resolves its dependencies, and finds its repository, further up.
  for (const above of foldersAbove(shownAt).filter(Boolean))
    for (const path of [`${above}/node_modules`, `${above}/.git`].filter(existsSync)) view.show(path);
  // Skip a repository that contains a hidden folder, unless that is Longhaul's data, which is hidden again later.
  const hidesNoMore = (path: string) => !hidden.some((secret) => secret !== data && isWithin(path, secret));
  for (const path of real(repository).filter((each) => !isWithin(shownAt, each) && hidesNoMore(each)))
    view.shown.add(path);

  // What the owner allows is shown even if it holds a whole hidden folder.
  const allow = (paths: string[]) =>
    paths.flatMap((path) => view.trace(path) ?? []).filter((path) => !isWithin(data, path));
  const sockets = allow(socketsIn(config.network));
  for (const path of [...allow(config.paths ?? []), ...sockets]) view.shown.add(path);
  return { ...rest, folder, view, data, shownAt, gits, sockets, readOnly: [] };
}

export const sharedPaths = ({ shared, shownAt }: SandboxPolicy): string[] =>
  shared?.().map((path) => join(shownAt, path)) ?? [];
