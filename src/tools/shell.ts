import { z } from "zod";
import { listSome } from "../base/text.js";
import { durationMs, formatDuration } from "../job/units.js";
import { asOnScreen } from "../sandbox/screen.js";
import { MAX_PROCESSES, type Ran } from "../sandbox/session.js";
import type { Shell } from "../sandbox/shell.js";
import { tool } from "./tool.js";

export const SHELL = "shell";

/** A command that sleeps is waiting for something, so a repeated result does not count as a loop. */
const SLEEPS = /(^|[\s;&|(])sleep\s+[\d.]*[1-9]/;

const schema = z.object({
  command: z.string().min(1).max(100_000),
  timeout: z.coerce.number().positive().optional().describe("In seconds"),
  background: z.boolean().optional().describe("For a server or a watcher. Returns at once, with an id for `process`"),
});

function describe({ timeout, sandbox, network }: Shell): string {
  return [
    `Run a bash command in the workspace, with no input, for up to ${timeout}.`,
    "Each call starts a new shell, so cd and variables do not carry over. Background processes do.",
    sandbox &&
      "It runs in a sandbox: /tmp and ~ are scratch space, only the workspace and package caches last, and .git is read-only.",
    sandbox && !network && "There is no network beyond localhost.",
    Array.isArray(network) && `Beyond localhost, it can reach only ${listSome(network, 20)}, through a preset proxy.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export const shellTool = (shell: Shell) =>
  tool({
    name: SHELL,
    description: describe(shell),
    effect: "command",
    schema,
    async run({ command, timeout, background }, { signal }) {
      const { session } = shell;
      const limitMs = durationMs(shell.timeout);
      const timeoutMs = Math.min(limitMs, Math.ceil((timeout ?? Number.POSITIVE_INFINITY) * 1000));
      if (background) {
        const id = await session.start(command, timeout === undefined ? undefined : timeoutMs);
        return { ok: true, text: `Started in the background, with id ${id}. Use \`process\` to read or stop it.` };
      }

      const ran = await session.run(command, timeoutMs, signal);
      const limit = timeoutMs === limitMs ? ", the longest that this job allows" : "";
      const lines = [
        ran.timedOut ? `Timed out after ${formatDuration(timeoutMs)}` : `Exit code ${ran.exitCode}`,
        asOnScreen(ran.output).trimEnd(),
        ran.timedOut && `[It was stopped at its timeout${limit}. For a server or a long task, set background.]`,
        aboutLeftovers(ran),
      ];
      return {
        ok: ran.exitCode === 0 && !ran.timedOut,
        text: lines.filter(Boolean).join("\n"),
        notices: shell.explain(command, ran),
        waited: SLEEPS.test(command),
      };
    },
  });

function aboutLeftovers({ background, overLimit, endedSandbox, notices }: Ran): string | undefined {
  if (endedSandbox && notices.length === 0)
    return "[The command killed the sandbox, with all that ran in it. The next one gets a new sandbox.]";
  if (overLimit) return `[What it left running was stopped, as ${MAX_PROCESSES} processes are running already.]`;
  return background ? `[It left a process running in the background, with id ${background}.]` : undefined;
}
