import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import type { Shell } from "../workspace/shell.js";
import { tool } from "./tool.js";

export const SHELL = "shell";

const schema = z.object({ command: z.string().min(1).max(100_000) });

export const shellTool = (shell: Shell) =>
  tool({
    name: SHELL,
    description: [
      `Run a command in the workspace, with no input, for up to ${shell.timeout}.`,
      "Each call starts a new shell, and background processes end with it.",
      shell.sandbox && "Only files in the workspace last, and .git is read-only.",
      shell.confined && "There is no network beyond localhost.",
    ]
      .filter(Boolean)
      .join(" "),
    effect: "command",
    schema,
    async run({ command }, context) {
      const finished = await context.shell.run(command, { signal: context.signal });
      const { exitCode, timedOut, output } = finished;
      const ending = timedOut ? `Timed out after ${shell.timeout}` : `Exit code ${exitCode}`;
      const ok = exitCode === 0 && !timedOut;
      const notices = context.shell.explain(command, finished);
      return { ok, text: `${ending}\n${stripVTControlCharacters(output)}`.trimEnd(), notices };
    },
  });
