import { defineConfig } from "vitest/config";

// The time limits only catch a hang. No test asserts on speed.
const shared = { testTimeout: 180_000, hookTimeout: 180_000, maxWorkers: 3 };

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    projects: [
      { test: { ...shared, name: "unit", include: ["test/unit/*.test.ts"] } },
      {
        test: {
          ...shared,
          name: "system",
          include: ["test/{graph,models,cli,db,server,examples}/*.test.ts"],
          isolate: false,
        },
      },
      // These empty or restart the shared database, so they run last and by themselves.
      {
        test: {
          ...shared,
          name: "alone",
          include: ["test/alone/*.test.ts"],
          maxWorkers: 1,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
