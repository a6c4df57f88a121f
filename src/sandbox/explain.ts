import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { allowance, hostsIn } from "../job/hosts.js";
import { howToAllow } from "./how-to-allow.js";
import type { Launch } from "./launcher.js";
import type { Finished } from "./process.js";

const NO_NETWORK =
  /\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|Network is unreachable|Could not resolve|failure in name resolution|dial (tcp|udp).*lookup|dns error|Unknown ?Host/i;
/** How curl, git, npm, pip, Go, uv and Maven name the host that they could not find. */
const UNFOUND_HOST =
  /(?:resolve host:? '?|EAI_AGAIN |ENOTFOUND |\(host='|: lookup |for url \(https?:\/\/|Unknown host )([\w.-]*\w)/;
const REFUSED_PORT =
  /^(?=.*(?:refused|Couldn't connect|Could not connect)).*(?:localhost|127\.0\.0\.1|::1)\W{0,3}(?:, )?(?:port[ =])?(\d{2,5})\b/im;
const PATHS = /(?<![\w.:/-])(?:~|\$HOME|\$\{HOME\}|\.\.|(?=\/))(?:\/[\w.+@/-]*)?/g;
const CANNOT_FIND = /no such file|not found|ENOENT|cannot (find|open|access)|can't open|does not exist|connect/i;
export const PORT_IS_TAKEN = /EADDRINUSE|address already in use/i;

const WITHOUT_SANDBOX = "The owner can allow that with `tools.shell.sandbox: off`.";

/**
 * Says what confinement probably did to a command. Without a notice, a hidden file looks like a missing one and a
 * discarded write like a successful one. It reads the command's text and output, so it informs and never enforces.
 */
export function explain(command: string, { exitCode, output }: Finished, launch: Launch): string[] {
  const said = output.slice(-4000);
  const complaints = exitCode === 0 ? [] : said.split("\n").filter((line) => CANNOT_FIND.test(line));
  const [named, complainedOf] = [hiddenPathsIn(command, launch), hiddenPathsIn(complaints.join("\n"), launch)];
  const existing = [...named, ...complainedOf].find((path) => existsSync(path));
  const isAboutWriting = /Read-only file system|EROFS/.test(said) || (named.length > 0 && !existing);
  return [
    existing && aboutPath(existing),
    isAboutWriting && `The sandbox keeps no write outside the workspace and the caches, or in .git. ${WITHOUT_SANDBOX}`,
    exitCode !== 0 && !(existing && statSync(existing).isSocket()) && aboutNetwork(said, launch.config.network),
  ].filter((notice) => typeof notice === "string");
}

function aboutPath(path: string): string {
  const allow = statSync(path).isSocket() ? howToAllow(`unix:${path}`, "network") : howToAllow(path, "paths");
  return `The sandbox hides ${path}. ${allow}.`;
}

function aboutNetwork(said: string, network: boolean | string[]): string | undefined {
  if (network === true)
    return PORT_IS_TAKEN.test(said)
      ? "With the network on, ports are shared with other programs. Use another one."
      : undefined;
  const port = REFUSED_PORT.exec(said)?.[1];
  if (port && !allowance(hostsIn(network), { host: "localhost", port: Number(port) }))
    return `The sandbox has a localhost of its own. ${howToAllow(`localhost:${port}`, "network")}, if a service outside it is meant.`;
  if (!NO_NETWORK.test(said)) return undefined;
  if (hostsIn(network).length > 0)
    return "The sandbox's only way out is the proxy in HTTPS_PROXY, which this program does not seem to use. The owner can open the whole network with `tools.shell.network: true`.";
  const host = UNFOUND_HOST.exec(said)?.[1] ?? "a host";
  return `The sandbox has no network. ${howToAllow(host, "network")}. For all hosts, set that to true.`;
}

function hiddenPathsIn(text: string, { policy: { shownAt, view }, caches }: Launch): string[] {
  return (text.match(PATHS) ?? []).flatMap((written) => {
    const path = resolve(shownAt, written.replace(/^(~|\$HOME|\$\{HOME\})/, view.home).replace(/(?<=\w)\.$/, ""));
    // The sandbox has its own /tmp. A path there that the host does not have can only be a temporary file.
    const isScratch = path.startsWith("/tmp/") && !existsSync(path.split("/", 3).join("/"));
    const isThere =
      view.isVisible(existsSync(path) ? realpathSync(path) : path) || view.isTooWide(path) || caches?.holds(path);
    return isScratch || isThere ? [] : path;
  });
}
