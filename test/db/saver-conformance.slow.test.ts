import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { openDatabase } from "../../src/db/open.js";
import { Saver } from "../../src/db/saver.js";
import { ownDatabase } from "../support/world.js";

// LangGraph's own suite for checkpointers. It expects the test functions as globals, and a database to itself.
Object.assign(globalThis, { describe, it, expect, beforeAll, afterAll, beforeEach, afterEach });
const { validate } = await import("@langchain/langgraph-checkpoint-validation");
const { env, drop } = await ownDatabase();
const db = openDatabase(env);

validate({
  checkpointerName: "longhaul",
  afterAll: () => db.close().then(drop),
  async createCheckpointer() {
    await db.query("truncate longhaul.checkpoints, longhaul.checkpoint_blobs, longhaul.checkpoint_writes");
    return new Saver(db);
  },
});
