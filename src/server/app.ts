import { Hono } from "hono";
import { getContext } from "hono/context-storage";
import { DEFAULT_ASSISTANT, GRAPH_ID } from "../db/runs.js";
import { readPage } from "../threads/views/report.js";
import { access } from "./access.js";
import type { Backend } from "./backend.js";
import { assistants as assistantsOn } from "./ops/assistants.js";
import { runs as runsOn } from "./ops/runs.js";
import { threads } from "./ops/threads.js";
import { errorResponse, finalizeResponse } from "./responses.js";
import { cronRoutes } from "./routes/crons.js";
import { longhaulRoutes } from "./routes/longhaul.js";
import { missingRoutes } from "./routes/missing.js";
import { pageRoutes } from "./routes/page.js";
import { storeRoutes } from "./routes/store.js";
import { API_VERSION } from "./upstream/modules.js";
import { langGraphApi } from "./upstream/routers.js";

export interface AccessRules {
  token: string | undefined;
  /** Web pages that may call the server, beside Studio. */
  origins: string[];
}

/** Serves LangGraph's routes over Longhaul's tables, plus the routes that LangGraph lacks, behind one access check. */
export async function buildApp(backend: Backend, { token, origins }: AccessRules, say: (text: string) => void) {
  const assistants = assistantsOn(backend);
  const runs = runsOn(backend, assistants, () => getContext().req.raw.signal);
  const ops = { assistants, runs, threads: threads(backend) };
  const system = { graph_id: GRAPH_ID, name: GRAPH_ID, config: {}, context: {}, metadata: { created_by: "system" } };
  await assistants.put(DEFAULT_ASSISTANT, { ...system, if_exists: "do_nothing" }, undefined);

  const upstream = await langGraphApi(backend, ops);
  const routers = [
    ...[longhaulRoutes(backend), pageRoutes(backend)],
    ...[cronRoutes(backend, assistants), storeRoutes(backend), missingRoutes(backend, runs)],
    ...upstream.routers,
  ];

  const app = new Hono<{ Variables: { LANGGRAPH_OPS: typeof ops } }>()
    .onError(errorResponse(say))
    .notFound((c) => c.json({ detail: `${c.req.method} ${c.req.path} is not supported.` }, 404))
    .use(...access(token, origins, await readPage()), finalizeResponse, ...upstream.middleware, (c, next) => {
      c.set("LANGGRAPH_OPS", ops);
      return next();
    })
    .get("/ok", async (c) => backend.db.check().then(() => c.json({ ok: true })))
    .get("/info", async (c, next) => {
      await next();
      const info = (await c.res.json()) as { flags: object };
      c.res = Response.json({ ...info, version: API_VERSION, flags: { ...info.flags, crons: true } });
    });
  for (const router of routers) app.route("/", router);
  return app;
}
