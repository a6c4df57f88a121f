import type { RunsRepo } from "@langchain/langgraph-api/storage";
import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { z } from "zod";
import { UsageError } from "../../base/errors.js";
import { endOfStream } from "../../db/run-events.js";
import { listRuns } from "../../db/runs.js";
import { anyObject } from "../../job/fields.js";
import { type Backend, bodyAs, MAX_PAGE, readAs } from "../backend.js";
import { followThread } from "../ops/follow.js";
import { existingThread } from "../ops/threads.js";

const ids = z.array(z.uuid()).max(MAX_PAGE);

/** Routes that the SDKs call and that LangGraph's open server lacks. */
export function missingRoutes({ db, longhaul }: Backend, runs: Pick<RunsRepo, "cancel">): Hono {
  return new Hono()
    .get("/threads/:thread/stream", async (c) => {
      const { thread_id } = await existingThread(db.query, c.req.param("thread"));
      const last = c.req.header("last-event-id");
      const after = last ? Number.parseInt(last, 10) || 0 : await endOfStream(db.query, thread_id);
      return streamSSE(c, async (stream) => {
        for await (const { id, event, data } of followThread(db.query, thread_id, after, c.req.raw.signal)) {
          await stream.writeSSE({ id, event, data: JSON.stringify(data) });
        }
      });
    })
    .post("/threads/:thread/history", async (c, next) => {
      // The SDKs page with a whole config, and LangGraph's route takes only an id.
      const { before, ...rest } = await bodyAs(anyObject, c.req);
      const id = typeof before === "object" ? (Object(before).configurable ?? before).checkpoint_id : before;
      Object.assign(c.req.bodyCache, { text: Promise.resolve(JSON.stringify({ ...rest, before: id })) });
      await next();
    })
    .post("/runs/cancel", async (c) => {
      const schema = z
        .object({ thread_id: z.uuid(), run_ids: ids, status: z.enum(["pending", "running", "all"]) })
        .partial();
      const { thread_id: thread, run_ids, status } = await bodyAs(schema, c.req);
      if (!run_ids && !status) throw new UsageError("Give run_ids or a status.");
      const action = readAs(z.enum(["interrupt", "rollback"]).optional(), c.req.query("action"));
      const wanted = ["pending", "running"].filter((each) => status === "all" || status === each);
      const found = await Promise.all(wanted.map((status) => listRuns(db.query, { thread, status })));
      await runs.cancel(thread, run_ids ?? found.flat().map(({ id }) => id), { action }, undefined);
      return c.body(null, 204);
    })
    .post("/threads/prune", async (c) => {
      const { thread_ids, strategy } = await bodyAs(
        z.object({ thread_ids: ids, strategy: z.enum(["delete", "keep_latest"]).default("delete") }),
        c.req,
      );
      for (const id of thread_ids) await existingThread(db.query, id);
      for (const id of new Set(thread_ids))
        await (strategy === "delete" ? longhaul.remove(id) : longhaul.prune(id, { keep: 1 }));
      return c.json({ pruned_count: new Set(thread_ids).size });
    });
}
