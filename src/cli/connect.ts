import { DEFAULT_OUTAGE } from "../job/settings.js";
import type { Longhaul } from "../runtime/longhaul.js";
import { say } from "./output.js";
import { startTelemetry } from "./telemetry.js";

/** Loads the graph and the database for the length of one command. */
export async function withLonghaul<T>(work: (longhaul: Longhaul) => Promise<T>): Promise<T> {
  const stopTelemetry = await startTelemetry();
  const { Longhaul, contextOf } = await import("../runtime/longhaul.js");
  const longhaul = new Longhaul({ onNotice: say });
  contextOf(longhaul).outage = DEFAULT_OUTAGE;
  try {
    return await work(longhaul);
  } finally {
    await stopTelemetry();
    await longhaul.close();
  }
}
