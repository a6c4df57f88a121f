import { randomUUID } from "node:crypto";
import type { AssistantsRepo } from "@langchain/langgraph-api/storage";
import { Hono } from "hono";
import { z } from "zod";
import { UsageError } from "../../base/errors.js";
import { type Cron, deleteCron, findCrons } from "../../db/crons.js";
import { DEFAULT_ASSISTANT, GRAPH_ID } from "../../db/runs.js";
import { anyObject } from "../../job/fields.js";
import { nextOccurrence, scheduleCron } from "../../threads/workers/crons.js";
import { CRONS } from "../../threads/workers/queue.js";
import { type Backend, bodyAs, paging, refuse } from "../backend.js";
import { existingThread } from "../ops/threads.js";
import { checkRequest, stateOf } from "../requests.js";

const assistantId = z.string().transform((id) => (id === GRAPH_ID ? DEFAULT_ASSISTANT : id));

const changeSchema = z
  .object({
    schedule: z.string().max(200),
    timezone: z.string().max(100),
    end_time: z.coerce.date(),
    enabled: z.boolean(),
    multitask_strategy: z.enum(["reject", "enqueue", "interrupt"]),
    metadata: anyObject,
    input: anyObject,
    context: anyObject,
    webhook: z.string(),
  })
  .partial();
const createSchema = changeSchema.required({ schedule: true }).extend({ assistant_id: assistantId });
const filterSchema = z
  .object({ assistant_id: assistantId, thread_id: z.string(), enabled: z.boolean(), metadata: anyObject })
  .partial();

export function cronRoutes(backend: Backend, assistants: AssistantsRepo): Hono {
  const { db, boss } = backend;
  const existing = async (cron_id: string) =>
    (await findCrons(db.query, { cron_id }))[0] ?? refuse(404, `There is no cron ${cron_id}.`);
  const described = ({ request, strategy, ...cron }: Cron) => {
    const next = cron.enabled ? nextOccurrence(boss, cron) : undefined;
    const payload = { input: request.input, context: request.context, multitask_strategy: strategy };
    return {
      ...cron,
      payload,
      user_id: null,
      next_run_date: next && !(cron.end_time && cron.end_time < next) ? next : null,
    };
  };

  async function save(
    old: Cron,
    { input, context, webhook, multitask_strategy, ...change }: z.output<typeof changeSchema>,
  ) {
    const kwargs = { input: input ?? old.request.input, context: { ...old.request.context, ...context }, webhook };
    const request = await checkRequest(backend, old.thread_id ?? undefined, { ...kwargs, stream_mode: ["values"] });
    const started = old.thread_id !== null && (await stateOf(backend, old.thread_id));
    if (!request.input && !started) throw new UsageError("A cron needs an input, or a thread that has started.");
    await scheduleCron(db, boss, { ...old, ...change, request, strategy: multitask_strategy ?? old.strategy });
    return described(await existing(old.cron_id));
  }

  return new Hono()
    .on("POST", ["/runs/crons", "/threads/:thread/runs/crons"], async (c) => {
      const { assistant_id, ...given } = await bodyAs(createSchema, c.req);
      const thread_id = c.req.param("thread") ?? null;
      if (thread_id) await existingThread(db.query, thread_id);
      const request = { context: Object((await assistants.get(assistant_id, undefined)).context) };
      const defaults = { timezone: "UTC", end_time: null, enabled: true, strategy: "reject" as const, metadata: {} };
      return c.json(
        await save({ ...defaults, cron_id: randomUUID(), assistant_id, thread_id, schedule: "", request }, given),
      );
    })
    .post("/runs/crons/search", async (c) => {
      const { limit, offset, ...filter } = await bodyAs(filterSchema.extend(paging.shape), c.req);
      return c.json((await findCrons(db.query, filter)).slice(offset, offset + limit).map(described));
    })
    .post("/runs/crons/count", async (c) =>
      c.json((await findCrons(db.query, await bodyAs(filterSchema, c.req))).length),
    )
    .get("/runs/crons/:id", async (c) => c.json(described(await existing(c.req.param("id")))))
    .patch("/runs/crons/:id", async (c) =>
      c.json(await save(await existing(c.req.param("id")), await bodyAs(changeSchema, c.req))),
    )
    .delete("/runs/crons/:id", async (c) => {
      const { cron_id } = await existing(c.req.param("id"));
      await deleteCron(db.query, cron_id);
      await boss.unschedule(CRONS, cron_id);
      return c.body(null, 204);
    });
}
