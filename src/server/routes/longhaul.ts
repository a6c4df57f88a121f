import { Hono } from "hono";
import { z } from "zod";
import { anyObject } from "../../job/fields.js";
import { mergeJob } from "../../job/merge.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import { decisionSchema } from "../../status/decisions.js";
import { amend, amendmentBy } from "../../threads/amend.js";
import { createFollowUp } from "../../threads/follow-up.js";
import { afterLettingGo } from "../../threads/letting-go.js";
import { checkName } from "../../threads/names.js";
import { type Backend, bodyAs, MAX_PAGE, readAs, refuse } from "../backend.js";
import { admit, checkRequest } from "../requests.js";
import { serialiseAsDict } from "../upstream/modules.js";
import { asWorker, goOnIfDecided, queueRun, threadRoutes } from "./shared.js";

const limit = z.coerce.number().int().min(1).max(MAX_PAGE).optional();
const line = z.coerce.number().int().optional();
const point = z.string().min(1);
const decisionBody = decisionSchema.omit({ at: true, each: true }).extend({ id: z.string().or(z.array(z.string())) });
const amendmentSchema = z.strictObject({
  changes: anyObject,
  replace: z.boolean().optional(),
  model: point.optional(),
  version: z.string().optional(),
  dry_run: z.boolean().optional(),
});

/** With this header, a request that makes a thread can be sent again. */
const KEY_HEADER = "idempotency-key";

/** Longhaul's own operations. Each answers what the command of the same name prints with `--json`. */
export function longhaulRoutes(backend: Backend): Hono {
  const { longhaul } = backend;

  const thread = threadRoutes(backend)
    .get("/", async (c) => c.json(await longhaul.status(c.var.id)))
    .get("/report", async (c) => c.json(await longhaul.report(c.var.id)))
    .get("/job", async (c) => c.json(await longhaul.job(c.var.id)))
    .get("/logs", async (c) => {
      const schema = z.object({
        limit,
        after: line,
        before: line,
        last: z.stringbool().optional(),
        grep: z.string().optional(),
      });
      return c.json(await longhaul.logs(c.var.id, readAs(schema, c.req.query())));
    })
    .get("/history", async (c) => {
      const { file, ...page } = readAs(
        z.object({ limit, before: point.optional(), file: point.optional() }),
        c.req.query(),
      );
      return c.json(await (file ? longhaul.fileHistory(c.var.id, file, page) : longhaul.history(c.var.id, page)));
    })
    .get("/show", async (c) => {
      const moment = await longhaul.show(c.var.id, readAs(z.object({ point }), c.req.query()).point);
      return c.body(serialiseAsDict(moment), 200, { "content-type": "application/json" });
    })
    .get("/diff", async (c) => {
      const { from, to } = readAs(z.object({ from: point.optional(), to: point.optional() }), c.req.query());
      return c.json(await longhaul.diff(c.var.id, from, to));
    })
    .post("/decisions", async (c) => {
      const decision = await bodyAs(decisionBody, c.req, ["args"]);
      await longhaul.decide(c.var.id, { by: "the API", ...decision });
      return c.json(await goOnIfDecided(backend, c.var.id));
    })
    .post("/steering", async (c) =>
      c.json(await longhaul.steer(c.var.id, (await bodyAs(z.object({ text: z.string() }), c.req)).text)),
    )
    .post("/pause", async (c) => c.json(await longhaul.pause(c.var.id)))
    .post("/resume", async (c) => {
      const context = await bodyAs(z.unknown(), c.req);
      const { queued } = await afterLettingGo(backend, c.var.id);
      const { status } = await longhaul.status(c.var.id);
      if (status === "complete" || status === "cancelled") refuse(409, `The thread is ${status}.`);
      // A run that was paused in a short sleep still waits in the queue, and this one takes its place.
      const strategy = queued === "pending" && status === "paused" ? "interrupt" : "reject";
      const request = { ...(await checkRequest(backend, c.var.id, { context })), isOwnersResume: true };
      return c.json(await queueRun(backend, c.var.id, request, strategy));
    })
    .post("/amend", async (c) => {
      const { changes, replace, dry_run: dryRun, ...options } = await bodyAs(amendmentSchema, c.req);
      const { written, change: patch = (job) => job } = amendmentBy(changes, replace);
      const change = (job: Job) => admit(backend, parseJob(patch(job, job)));
      const amendment = { ...options, written, change, dryRun, by: "the API" };
      return c.json(await amend(await asWorker(backend, c.var.id), c.var.id, amendment));
    })
    .post("/continue", async (c) => {
      const schema = z.looseObject({ goal: z.string(), name: z.string().optional(), model: point.optional() });
      const { name, model, ...changes } = await bodyAs(schema, c.req);
      checkName(name);
      const job = (inherited: Job) => admit(backend, parseJob(mergeJob(inherited, changes)));
      const followUp = { job, name, model, key: c.req.header(KEY_HEADER) };
      const row = await createFollowUp(await asWorker(backend, c.var.id), c.var.id, followUp);
      return c.json(await (row.status ? longhaul.status(row.id) : queueRun(backend, row.id, { unasked: true })));
    })
    .post("/commit", async (c) => {
      const given = await bodyAs(z.object({ branch: z.string().optional() }), c.req);
      return c.json(await longhaul.commit(c.var.id, given));
    })
    .post("/apply", async (c) =>
      c.json(await longhaul.apply(c.var.id, await bodyAs(z.object({ unverified: z.boolean().optional() }), c.req))),
    )
    .post("/cancel", async (c) =>
      c.json(await longhaul.cancel(c.var.id, await bodyAs(z.object({ undo: z.boolean().optional() }), c.req))),
    )
    .post("/rewind", async (c) =>
      c.json(await longhaul.rewind(c.var.id, (await bodyAs(z.object({ point }), c.req)).point)),
    )
    .post("/fork", async (c) => {
      const given = await bodyAs(z.object({ point, name: z.string().optional() }), c.req);
      return c.json(await longhaul.fork(c.var.id, given.point, { name: given.name, key: c.req.header(KEY_HEADER) }));
    });

  return new Hono()
    .get("/longhaul/threads", async (c) => c.json(await longhaul.list(readAs(z.object({ limit }), c.req.query()))))
    .route("/longhaul/threads/:thread", thread);
}
