import type { Handler, Hono } from "hono";
import { GRAPH_ID } from "../../db/runs.js";
import { type Backend, refuse } from "../backend.js";
import { GRAPH_SCHEMAS } from "../schemas.js";
import { upstream } from "./modules.js";

/* LangGraph's own routers, and the few places where they have to be patched. */

type Registry = Record<"GRAPHS" | "GRAPH_SPEC" | "GRAPH_SCHEMA", Record<string, unknown>>;

interface ProtocolThread {
  assistantId?: string;
  queuedEvents: unknown[];
  session?: { buffer: unknown[] };
}
interface ProtocolService {
  threads: Map<string, ProtocolThread>;
  handleCommand(thread: string, command: { method: string }, auth: unknown): Promise<unknown>;
}

const MAX_PROTOCOL_EVENTS = 1000;
const TRIM_EVERY_MS = 10_000;

export async function langGraphRouters(backend: Backend, ops: object): Promise<Hono[]> {
  await silenceLogger();

  const registry = await upstream<Registry>("graph/load");
  // LangGraph's server sets its own checkpointer and store on a graph, so it is given a copy, which it only draws.
  registry.GRAPHS[GRAPH_ID] = () => backend.graph.withConfig({});
  // Without these entries the server would look for TypeScript source to compile.
  registry.GRAPH_SPEC[GRAPH_ID] = {};
  registry.GRAPH_SCHEMA[GRAPH_ID] = { [GRAPH_ID]: GRAPH_SCHEMAS };

  await patchEventProtocol();
  const noSockets = (): Handler => () => refuse(400, "WebSockets are not supported. Use the SSE transport.");
  const protocol = await upstream<{ default(upgrade: typeof noSockets, ops: object): Hono }>("api/protocol");
  const routers = ["meta", "assistants", "runs", "threads"].map((name) => upstream<{ default: Hono }>(`api/${name}`));
  return [...(await Promise.all(routers)).map((router) => router.default), protocol.default(noSockets, ops)];
}

/** LangGraph's logger prints to standard output, and on loading makes the process outlive any uncaught error. */
async function silenceLogger(): Promise<void> {
  const before = {
    uncaughtException: process.listeners("uncaughtException"),
    unhandledRejection: process.listeners("unhandledRejection"),
  };
  const { logger } = await upstream<{ logger: { silent: boolean } }>("logging");
  for (const [event, own] of Object.entries(before)) {
    const emitter: NodeJS.EventEmitter = process;
    for (const listener of emitter.listeners(event))
      if (!own.includes(listener as never)) emitter.off(event, listener as never);
  }
  logger.silent = true;
}

/** The event protocol keeps a thread's assistant and all its events in memory: lost in a restart, and unbounded. */
async function patchEventProtocol(): Promise<void> {
  const { prototype } = (await upstream<{ ProtocolService: { prototype: ProtocolService } }>("protocol/service"))
    .ProtocolService;
  const { handleCommand } = prototype;
  const services = new Set<ProtocolService>();
  prototype.handleCommand = function (id, command, auth) {
    services.add(this);
    const thread = this.threads.get(id);
    if (thread && command.method === "input.respond") thread.assistantId ??= GRAPH_ID;
    if (thread && command.method === "run.start") thread.assistantId = undefined;
    return handleCommand.call(this, id, command, auth);
  };
  setInterval(() => {
    for (const { queuedEvents, session } of [...services].flatMap(({ threads }) => [...threads.values()])) {
      for (const events of [queuedEvents, session?.buffer ?? []]) events.splice(0, events.length - MAX_PROTOCOL_EVENTS);
    }
  }, TRIM_EVERY_MS).unref();
}
