import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { timeLimit } from "../../src/base/signals.js";

test("a time limit that is combined with another signal survives a garbage collection", {
  timeout: 20_000,
}, async () => {
  setFlagsFromString("--expose-gc");
  const signal = AbortSignal.any([new AbortController().signal, timeLimit(500)]);
  const aborted = once(signal, "abort");
  await nextTurn();
  runInNewContext("gc")();
  await aborted;
  expect(signal.reason.name).toBe("TimeoutError");
});
