import type { DriveOptions } from "../graph/drive.js";
import type { ThreadStatus } from "../status/describe.js";
import type { Longhaul } from "../threads/longhaul.js";
import { withLonghaul } from "./connect.js";
import { EXIT_CODES, type JsonOption, print, say } from "./output.js";
import { statusText } from "./views/status.js";

export interface DriveFlags extends JsonOption {
  model?: string;
  price?: DriveOptions["price"];
  yes?: boolean;
  wait?: boolean;
  detach?: boolean;
  budget?: Record<string, string>;
}

/** Drives a thread in the terminal or, with `--detach`, leaves it to a worker. */
export function launch(
  start: (longhaul: Longhaul, options: DriveOptions, tell: typeof say) => Promise<ThreadStatus>,
  flags: DriveFlags,
) {
  return withLonghaul(async (longhaul) => {
    if (!flags.detach)
      return (await import("./attend.js")).driveInTerminal(longhaul, (...given) => start(longhaul, ...given), flags);
    const status = await start(longhaul, { detach: true }, say);
    const handedOn = await (await import("./background-worker.js")).ensureWorker(longhaul, status.thread);
    if (!handedOn) process.exitCode = EXIT_CODES[status.status];
    print(flags, status, statusText(status));
  });
}
