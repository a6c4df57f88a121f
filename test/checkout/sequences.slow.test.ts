import { expect, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { play, sequenceFor } from "../support/sequences.js";
import { database, RUN_CLI, scratch, suite } from "../support/world.js";

/* `node bench/files.js` plays more of these. */

test.for([1, 2, 3, 4])(
  "sequence %i loses nothing that the owner wrote, and leaks nothing that git ignores",
  async (seed) => {
    const product = { Longhaul, scriptedModel, cli: RUN_CLI, env: suite.env, query: database().query };
    const { failures, calls } = await play(sequenceFor(seed), scratch(), product);
    expect([failures, calls > 0]).toEqual([[], true]);
  },
);
