import { Hono } from "hono";
import { z } from "zod";
import { readBranch } from "../../db/branches.js";
import { readOutput } from "../../db/transcript.js";
import { anyObject } from "../../job/fields.js";
import { readJobText } from "../../job/file.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import { MAX_NOTE_CHARS } from "../../status/decisions.js";
import { latestItems } from "../../status/items.js";
import { openThread } from "../../status/read.js";
import { amend } from "../../threads/amend.js";
import { decideActions } from "../../threads/decide-actions.js";
import { jobInForce } from "../../threads/job-in-force.js";
import { archiveOf, diffOfFile, listChanges, stepsOfFile } from "../../threads/views/changes.js";
import { chartOf } from "../../threads/views/chart.js";
import { pagePoints, viewPoint } from "../../threads/views/points.js";
import { reportAsHtml, viewReport } from "../../threads/views/report.js";
import { attemptsAt, listSummaries, overviewOf } from "../../threads/views/thread.js";
import { type Backend, bodyAs, paging, readAs, refuse } from "../backend.js";
import { formSchema, setupOf, startFromForm } from "../job-form.js";
import { admit } from "../requests.js";
import { asWorker, goOnIfDecided, threadRoutes } from "./shared.js";

const BY = "the page";
const snapshot = z.string().regex(/^[0-9a-f]{40}$/);
const span = z.object({ from: snapshot, to: snapshot });
const searching = paging.extend({ search: z.string().max(500).default("") });
const verdict = z.object({
  approved: z.boolean(),
  args: anyObject.optional(),
  text: z.string().max(MAX_NOTE_CHARS).optional(),
});
const shown = z.object({ id: z.string(), tool: z.string(), args: anyObject, decided: verdict.optional() });
const amendment = z.object({
  text: z.string(),
  zone: z.string().optional(),
  version: z.string(),
  dryRun: z.boolean().optional(),
});
const choices = z.object({ choices: z.array(verdict.extend({ shown })).min(1) });

/** What only the page asks for. These routes change with it, and are no part of the API. */
export function pageRoutes(backend: Backend): Hono {
  const { query } = backend.db;
  const open = (id: string) => openThread(backend, id);

  const thread = threadRoutes(backend)
    .get("/", async (c) => c.json(await overviewOf(backend, await open(c.var.id))))
    .get("/chart", async (c) => c.json(await chartOf(backend, await open(c.var.id), "recent" in c.req.query())))
    .get("/attempts", async (c) =>
      c.json(await attemptsAt(backend, await open(c.var.id), c.req.query("milestone") ?? "")),
    )
    .get("/points", async (c) => {
      const { limit, before } = readAs(paging.extend({ before: z.coerce.number().int().optional() }), c.req.query());
      return c.json(await pagePoints(backend, c.var.id, limit, before));
    })
    .get("/point", async (c) => c.json(await viewPoint(backend, await open(c.var.id), c.req.query("at") ?? "")))
    .get("/output", async (c) => {
      const { id } = readAs(z.object({ id: z.coerce.number().int().positive() }), c.req.query());
      return c.json((await readOutput(query, c.var.id, id)) ?? refuse(404, "There is no such output."));
    })
    .get("/changes", async (c) =>
      c.json(await listChanges(backend, c.var.id, readAs(span, c.req.query()), readAs(searching, c.req.query()))),
    )
    .get("/file", async (c) =>
      c.json(await diffOfFile(backend, c.var.id, readAs(span, c.req.query()), c.req.query("path") ?? "")),
    )
    .get("/file-steps", async (c) => c.json(await stepsOfFile(backend, c.var.id, c.req.query("path") ?? "")))
    .get("/files", async (c) => {
      const { files } = (await open(c.var.id)).state;
      if (!files) refuse(409, "The thread has no files yet.");
      return c.body(await archiveOf(backend, c.var.id, files.snapshot), 200, { "content-type": "application/gzip" });
    })
    .get("/items", async (c) => {
      const { limit, offset } = readAs(paging, c.req.query());
      return c.json(await latestItems(query, await readBranch(query, c.var.id), limit, offset));
    })
    .get("/job", async (c) => c.json(jobInForce(await open(c.var.id))))
    .get("/report", async (c) => c.json(await viewReport(backend, await open(c.var.id))))
    .get("/report-file", async (c) => c.html(await reportAsHtml(backend, await open(c.var.id))))
    .post("/actions", async (c) => {
      await decideActions(backend, c.var.id, (await bodyAs(choices, c.req)).choices, BY);
      return c.json(await goOnIfDecided(backend, c.var.id));
    })
    .post("/job", async (c) => {
      const { text, zone, version, dryRun } = await bodyAs(amendment, c.req);
      const written = { ...readJobText(text, zone), printed: { thread: c.var.id, version } };
      const change = (job: Job) => admit(backend, parseJob(job));
      return c.json(await amend(await asWorker(backend, c.var.id), c.var.id, { written, change, dryRun, by: BY }));
    });

  return new Hono()
    .get("/page/setup", async (c) => backend.db.check().then(() => c.json(setupOf(backend))))
    .get("/page/threads", async (c) => {
      const { limit, offset, search } = readAs(searching, c.req.query());
      return c.json(await listSummaries(backend, limit, offset, search));
    })
    .post("/page/threads", async (c) =>
      c.json({ thread: await startFromForm(backend, await bodyAs(formSchema, c.req)) }),
    )
    .route("/page/threads/:thread", thread);
}
