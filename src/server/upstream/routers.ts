import type { Handler } from "hono";
import { contextStorage } from "hono/context-storage";
import { GRAPH_ID } from "../../db/runs.js";
import { type Backend, refuse } from "../backend.js";
import { GRAPH_SCHEMAS } from "../schemas.js";
import { loadServerModules } from "./modules.js";

/* LangGraph's own routers, and the few places where they have to be patched. */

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

/** The routers, and the middleware that they expect to run before them. */
export async function langGraphApi(backend: Backend, ops: object) {
  const { registry, ensureContentType, ProtocolService, protocolRouter, routers } = await loadServerModules();

  // LangGraph's server sets its own checkpointer and store on a graph, so it is given a copy, which it only draws.
  registry.GRAPHS[GRAPH_ID] = () => backend.graph.withConfig({});
  // Without these entries the server would look for TypeScript source to compile.
  registry.GRAPH_SPEC[GRAPH_ID] = {};
  registry.GRAPH_SCHEMA[GRAPH_ID] = { [GRAPH_ID]: GRAPH_SCHEMAS };

  patchEventProtocol(ProtocolService.prototype as ProtocolService);
  const noSockets = (): Handler => () => refuse(400, "WebSockets are not supported. Use the SSE transport.");
  return { middleware: [contextStorage(), ensureContentType()], routers: [...routers, protocolRouter(noSockets, ops)] };
}

/** Patches the event protocol, which keeps a thread's assistant (lost on restart) and events (unbounded) in memory. */
function patchEventProtocol(prototype: ProtocolService): void {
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
