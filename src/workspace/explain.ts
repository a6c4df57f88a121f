import { resolve } from "node:path";
import { isWithin } from "./paths.js";
import type { Finished } from "./process.js";
import type { SandboxPolicy } from "./sandbox.js";

const NO_NETWORK =
  /EAI_AGAIN|ENOTFOUND|ENETUNREACH|Network is unreachable|Could not resolve|failure in name resolution/i;
const BACKGROUND = /(?<![&>|])&(?![&>])|\b(nohup|setsid|disown)\b/;
const PATHS = /(?<![\w.:/-])(?:~|\$HOME|\$\{HOME\}|\.\.|(?=\/))(?:\/[\w./-]*)?/g;

/**
 * Says what confinement probably did to a command. Without a notice, a hidden file looks like a missing one and a
 * discarded write like a successful one. It reads the command's text, so it informs and never enforces.
 */
export function explain(
  command: string,
  { exitCode, output }: Finished,
  policy: SandboxPolicy | undefined,
  network: boolean,
): string[] {
  const notices: string[] = [];
  const said = output.slice(-4000);
  if (policy && (/Read-only file system/.test(said) || namesHiddenPath(command, policy))) {
    notices.push(
      "The sandbox hides private folders, and keeps no write outside the workspace or in .git. The owner can allow that with `tools.shell.sandbox: off`.",
    );
  }
  if (policy && !network && exitCode !== 0 && NO_NETWORK.test(said)) {
    notices.push("The sandbox has no network. The owner can allow it with `tools.shell.network: true` or --network.");
  }
  if (BACKGROUND.test(command.replace(/'[^']*'|"[^"]*"/g, "")) && !/\b(wait|kill)\b/.test(command)) {
    notices.push(
      "Background processes end with their command, so start and use a server in one call. Only `setsid` under `tools.shell.sandbox: off` outlives it.",
    );
  }
  return notices;
}

function namesHiddenPath(command: string, policy: SandboxPolicy): boolean {
  const { folder, shownAt, home, cache, hidden, toolchains } = policy;
  return (command.match(PATHS) ?? []).some((written) => {
    const path = resolve(shownAt, written.replace(/^(~|\$HOME|\$\{HOME\})/, home));
    const visible = [folder, shownAt, cache, ...toolchains].some((open) => isWithin(open, path));
    return !visible && hidden.some((secret) => isWithin(secret, path));
  });
}
