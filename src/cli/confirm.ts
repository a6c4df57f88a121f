import { UsageError } from "../base/errors.js";
import { say } from "./output.js";

/** Says what a command is about to cost. At a terminal it then asks, and throws unless the answer is yes. */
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
