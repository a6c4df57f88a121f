import { DEFAULT_OUTAGE } from "../job/settings.js";
import type { Longhaul } from "../threads/longhaul.js";
import { say } from "./output.js";
import { startTelemetry } from "./telemetry.js";

/** Loads the graph and the database for the length of one command. */
export async function withLonghaul<T>(work: (longhaul: Longhaul) => Promise<T>): Promise<T> {
  const stopTelemetry = await startTelemetry();
  const { Longhaul, servicesOf } = await import("../threads/longhaul.js");
  const longhaul = new Longhaul({ onNotice: say });
  servicesOf(longhaul).outage = DEFAULT_OUTAGE;
  try {
    return await work(longhaul);
  } finally {
    await stopTelemetry();
    await longhaul.close();
  }
}
