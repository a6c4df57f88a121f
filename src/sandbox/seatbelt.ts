import { existsSync } from "node:fs";
import { mkdir, symlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { execa } from "execa";
import { removeTree } from "../base/files.js";
import { isWithin } from "../base/paths.js";
import type { Mounts, SandboxPolicy } from "./policy.js";
import { sharedPaths } from "./policy.js";

/* Seatbelt is the sandbox of macOS. It can allow and deny paths, but cannot mount one path at another. */

export interface Seatbelt {
  /** The home folder that commands get. */
  home: string;
  network: boolean;
  /** The ports on which the machine's own services listen. */
  takenPorts: number[];
}

/** Later rules override earlier ones. Paths are passed as parameters, so they never become profile text. */
export function seatbelt(policy: SandboxPolicy, mounts: Mounts, { home, network, takenPorts }: Seatbelt): string[] {
  const { folder, view, history } = policy;
  const { masks, supervisor } = mounts;
  const gits = policy.gits.map((path) => join(folder, path));
  const unseen = [
    ...(masks?.entries.map((path) => join(folder, path)) ?? []),
    ...(history ? [...history, ...gits] : []),
    ...view.replaced.keys(),
    ...view.blanked,
  ];
  const readOnly = [...sharedPaths(policy), ...(history ? [] : policy.gits.map((path) => join(policy.shownAt, path)))];
  const sockets = [...policy.sockets, ...(supervisor?.socket ? [supervisor.socket] : [])];
  const values: string[] = [];
  const rule = (what: string, paths: string[]) =>
    paths.length > 0 ? `(${what} ${paths.map((path) => `(subpath (param "P${values.push(path)}"))`).join(" ")})` : "";
  const profile = [
    "(version 1) (allow default) (deny file-write*)",
    rule("deny file-read-data", view.hidden),
    rule("allow file-read-data", [...view.shown]),
    // A check must not test the owner's folder instead of its own checkout.
    rule("deny file-read-data file-write*", [policy.shownAt, policy.data]),
    rule("allow file-read-data", [
      folder,
      ...readOnly,
      ...mounts.replacements.values(),
      ...(supervisor ? [supervisor.code] : []),
    ]),
    rule("allow file-write*", ["/dev", folder]),
    rule("deny file-write*", [...gits, ...policy.readOnly]),
    rule("deny file-read-data file-write*", isWithin(folder, policy.data) ? [policy.data] : []),
    rule("allow file-read-data file-write*", [home, ...mounts.caches.map(({ upper }) => upper)]),
    // A rule that names an operation outranks one with a wildcard, even an earlier one.
    rule("deny file-read-data file-read* file-write*", unseen),
    "(deny network-outbound (remote unix-socket))",
    network
      ? '(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
      : '(deny network-outbound) (allow network-outbound (remote ip "localhost:*"))',
    ...(network ? [] : takenPorts).map((port) => `(deny network-outbound (remote ip "localhost:${port}"))`),
    rule("allow network-outbound", sockets),
  ].join("\n");
  return [
    "/usr/bin/sandbox-exec",
    ...values.flatMap((value, index) => ["-D", `P${index + 1}=${value}`]),
    "-p",
    profile,
  ];
}

/** Makes a new home folder that links to everything the view exposes in the owner's home folder. */
export async function makeHome(home: string, { view }: SandboxPolicy, { caches, replacements }: Mounts): Promise<void> {
  await removeTree(home);
  await mkdir(join(home, "tmp"), { recursive: true });
  const links = new Map([
    ...[...view.shown].map((path) => [path, path] as const),
    ...view.links,
    ...caches.map(({ path, upper }) => [path, upper] as const),
    ...replacements,
  ]);
  const inHome = [...links.keys()].filter((path) => path !== view.home && isWithin(view.home, path));
  for (const path of inHome.sort((a, b) => b.length - a.length)) {
    // The deepest links are made first. A parent of one is then a real folder, and does not become a link.
    const link = join(home, relative(view.home, path));
    await mkdir(dirname(link), { recursive: true });
    if (!existsSync(link)) await symlink(String(links.get(path)), link);
  }
}

/** The machine's listening ports, but for those that the job allows. */
export async function takenPorts(allowed: (port: number) => boolean): Promise<number[]> {
  const { stdout } = await execa("/usr/sbin/netstat", ["-an", "-p", "tcp"], { reject: false });
  const ports = [...String(stdout).matchAll(/[.:](\d+)\s+\S+\s+LISTEN/g)].map(([, port]) => Number(port));
  return [...new Set(ports)].filter((port) => !allowed(port));
}
