import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// The time limits only catch a hang. No test asserts on speed.
const shared = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  isolate: false,
  experimental: { fsModuleCache: true },
};

const SLOW = "test/**/*.slow.test.ts";
/** These tests kill or restart the database that the others share, so they run last and by themselves. */
const OUTAGE = "test/db/outage.slow.test.ts";

/** These files take minutes. If one started last, a core would sit idle until it ended. */
const LONGEST = /(graph\/sweep|checks\/runners|cli\/crashes|dispatcher\/budget|checks\/tests-ran|eval\/trials)\./;

class LongestFirst extends BaseSequencer {
  override async sort(files) {
    const isLong = ({ moduleId }) => Number(LONGEST.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 3,
    globalSetup: "test/support/global-setup.ts",
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...shared, name: "quick", include: ["test/**/*.test.ts"], exclude: [SLOW] } },
      { test: { ...shared, name: "slow", include: [SLOW], exclude: [OUTAGE] } },
      { test: { ...shared, name: "slow-outage", include: [OUTAGE], maxWorkers: 1, sequence: { groupOrder: 1 } } },
    ],
  },
});
