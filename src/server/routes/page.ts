import { Hono } from "hono";
import { z } from "zod";
import { createThread, findByName } from "../../db/threads.js";
import { readOutput } from "../../db/transcript.js";
import { readJobText } from "../../job/file.js";
import { openThread } from "../../status/read.js";
import { checkName } from "../../threads/names.js";
import { chartOf } from "../../threads/views/chart.js";
import { pagePoints, viewPoint } from "../../threads/views/points.js";
import { reportAsHtml, viewReport } from "../../threads/views/report.js";
import { attemptsAt, listSummaries, overviewOf } from "../../threads/views/thread.js";
import { submit } from "../../threads/workers/submit.js";
import { type Backend, bodyAs, paging, readAs, refuse } from "../backend.js";
import { checkRequest } from "../requests.js";
import { threadRoutes } from "./longhaul.js";

/** What only the page asks for. These routes change with it, and are no part of the API. */
export function pageRoutes(backend: Backend): Hono {
  const { db } = backend;

  const thread = threadRoutes(backend)
    .get("/", async (c) => c.json(await overviewOf(backend, await openThread(backend, c.var.id))))
    .get("/chart", async (c) =>
      c.json(await chartOf(backend, await openThread(backend, c.var.id), "recent" in c.req.query())),
    )
    .get("/attempts", async (c) =>
      c.json(await attemptsAt(backend, await openThread(backend, c.var.id), c.req.query("milestone") ?? "")),
    )
    .get("/points", async (c) =>
      c.json(await pagePoints(backend, c.var.id, readAs(paging, c.req.query()).limit, c.req.query("before"))),
    )
    .get("/point", async (c) =>
      c.json(await viewPoint(backend, await openThread(backend, c.var.id), c.req.query("at") ?? "")),
    )
    .get("/picture", async (c) => {
      const { id } = readAs(z.object({ id: z.coerce.number().int().positive() }), c.req.query());
      return c.json({ base64: (await readOutput(db.query, c.var.id, id)) ?? refuse(404, "There is no such picture.") });
    })
    .get("/report", async (c) => c.json(await viewReport(backend, await openThread(backend, c.var.id))))
    .get("/report-file", async (c) => c.json(await reportAsHtml(backend, await openThread(backend, c.var.id))));

  return new Hono()
    .get("/page/threads", async (c) => {
      const { limit, offset } = readAs(paging, c.req.query());
      return c.json(await listSummaries(backend, limit, offset));
    })
    .post("/page/threads", async (c) => {
      const { text, name } = await bodyAs(z.object({ text: z.string(), name: z.string().optional() }), c.req);
      checkName(name);
      const request = await checkRequest(backend, undefined, { input: { job: readJobText(text) } });
      const id = await db.transaction(async (query) => {
        if (name !== undefined && (await findByName(query, name))) refuse(409, `The name "${name}" is taken.`);
        const { id } = await createThread(query, name, JSON.stringify(Object(request.input).job), "{}");
        await submit(query, { thread: id, request, strategy: "reject" });
        return id;
      });
      backend.nudge();
      return c.json({ thread: id });
    })
    .route("/page/threads/:thread", thread);
}
