import { UsageError } from "../base/errors.js";
import { say } from "./output.js";

/** Warns of what a command will destroy. At a terminal it also asks, and throws unless the answer is yes. */
export async function warnFirst(warning: string, beforeAnswering?: string): Promise<void> {
  say(warning);
  await confirmAtTerminal("Go on?", beforeAnswering);
}

export async function confirmAtTerminal(message: string, beforeAnswering?: string): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return;
  if (beforeAnswering) say(beforeAnswering);
  const { confirm } = await import("@clack/prompts");
  if ((await confirm({ message, initialValue: false, output: process.stderr })) !== true)
    throw new UsageError("Nothing was changed.");
}
