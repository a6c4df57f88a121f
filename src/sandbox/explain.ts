import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isWithin } from "../base/paths.js";
import type { Finished } from "./process.js";
import type { SandboxPolicy } from "./sandbox.js";

const NO_NETWORK =
  /EAI_AGAIN|ENOTFOUND|ENETUNREACH|Network is unreachable|Could not resolve|failure in name resolution/i;
/** How curl, git, npm and pip name the host that they could not find. */
const UNFOUND_HOST = /(?:resolve host:? '?|EAI_AGAIN |ENOTFOUND |\(host=')([\w.-]*\w)/;
const PATHS = /(?<![\w.:/-])(?:~|\$HOME|\$\{HOME\}|\.\.|(?=\/))(?:\/[\w./-]*)?/g;

/**
 * Says what confinement probably did to a command. Without a notice, a hidden file looks like a missing one and a
 * discarded write like a successful one. It reads the command's text, so it informs and never enforces.
 */
export function explain(
  command: string,
  { exitCode, output }: Finished,
  policy: SandboxPolicy,
  network: boolean | string[],
): string[] {
  const notices: string[] = [];
  const said = output.slice(-4000);
  if (/Read-only file system/.test(said) || namesHiddenPath(command, policy)) {
    notices.push(
      "The sandbox hides private folders, and keeps no write outside the workspace or in .git. The owner can allow that with `tools.shell.sandbox: off`.",
    );
  }
  if (network === true || exitCode === 0 || !NO_NETWORK.test(said)) return notices;
  if (network) {
    return [
      ...notices,
      "The sandbox's only way out is the proxy in HTTPS_PROXY, which this program does not seem to use. The owner can open the whole network with --network.",
    ];
  }
  const host = UNFOUND_HOST.exec(said)?.[1];
  const narrower = host ? ` Or only ${host}, with --allow-host ${host}.` : "";
  return [
    ...notices,
    `The sandbox has no network. The owner can allow it with \`tools.shell.network: true\`, or with --network on \`run\` or \`amend\`.${narrower}`,
  ];
}

function namesHiddenPath(command: string, policy: SandboxPolicy): boolean {
  const { folder, shownAt, home, cache, hidden, toolchains } = policy;
  return (command.match(PATHS) ?? []).some((written) => {
    const path = resolve(shownAt, written.replace(/^(~|\$HOME|\$\{HOME\})/, home));
    const visible = [folder, shownAt, cache, ...toolchains].some((open) => isWithin(open, path));
    // The sandbox has a /tmp of its own. A name there that this machine does not have can only be meant as scratch.
    const isScratch = written.startsWith("/tmp/") && !existsSync(written.split("/", 3).join("/"));
    return !visible && !isScratch && hidden.some((secret) => isWithin(secret, path));
  });
}
