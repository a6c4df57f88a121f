import { defineConfig } from "vitest/config";

// The time limits only catch a hang. No test asserts on speed.
const shared = { testTimeout: 180_000, hookTimeout: 180_000, maxWorkers: 3, isolate: false };

const SLOW = "test/**/*.slow.test.ts";
/** These tests kill or restart the database that the others share, so they run last and by themselves. */
const OUTAGE = "test/db/outage.slow.test.ts";

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    projects: [
      { test: { ...shared, name: "quick", include: ["test/**/*.test.ts"], exclude: [SLOW] } },
      { test: { ...shared, name: "slow", include: [SLOW], exclude: [OUTAGE] } },
      { test: { ...shared, name: "slow-outage", include: [OUTAGE], maxWorkers: 1, sequence: { groupOrder: 1 } } },
    ],
  },
});
