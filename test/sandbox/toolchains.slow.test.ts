import { expect, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { missingFor, TOOLCHAINS, tryToolchain } from "../support/toolchains.js";
import { hasSandbox, needs, scratch, suite } from "../support/world.js";

/* bench/toolchains.js tries them all. */

test.for(["pnpm", "uv", "pip in ~/.venv", "Go"])(
  "with %s, a job adds a dependency from a warm cache, reads no credential, and leaves the home folder as it was",
  { timeout: 300_000 },
  async (name, context) => {
    const missing = hasSandbox ? missingFor(TOOLCHAINS[name]) : "a sandbox";
    needs(context, !missing, missing);
    const { log, ...result } = await tryToolchain(TOOLCHAINS[name], scratch(), {
      Longhaul,
      scriptedModel,
      env: suite.env,
    });
    expect(result, log).toEqual({ status: "complete", credentialsRead: "", homeIsUnchanged: true, fetchedAgain: [] });
  },
);
