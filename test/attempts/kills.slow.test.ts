import { expect, onTestFinished, test } from "vitest";
import { killStrategies } from "../support/strategy-kills.js";
import { ownDatabase, scratch } from "../support/world.js";

test("kills during races and rounds leave no loser's file, no uncounted call and no process", async () => {
  const database = await ownDatabase();
  onTestFinished(() => database.drop());
  const { faults } = await killStrategies({ root: scratch(), env: database.env, kills: 5, seed: 1 });
  expect(faults).toEqual({ overruns: 0, losersFiles: 0, wrongBest: 0, strayProcesses: 0, strayCopies: 0 });
});
