import { appendFileSync } from "node:fs";
import type { Budget } from "../job/schema.js";
import { longhaulWith } from "../threads/longhaul.js";
import { injectFaults } from "./faults.js";
import type { Faults } from "./suite.js";

/* Each trial runs in this separate process, so that a kill is real. It drives the thread until its final stop. */

export interface TrialSettings {
  thread: string;
  budget: Partial<Budget>;
  faults: Faults;
  processKey: string;
  faultLog: string;
  approveActions: boolean;
}

const { thread, budget, faults, processKey, faultLog, approveActions }: TrialSettings = JSON.parse(
  process.argv[2] ?? "",
);
const longhaul = longhaulWith(
  {},
  { wrap: injectFaults(faults, processKey, (fault) => appendFileSync(faultLog, `${fault}\n`)) },
);

let { waiting } = await longhaul.resume(thread, { yes: true, budget });
while (approveActions && waiting[0]?.kind === "action") {
  await longhaul.decide(thread, { decision: "approve", by: "eval" });
  ({ waiting } = await longhaul.resume(thread));
}
await longhaul.close();
