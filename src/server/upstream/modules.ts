/*
 * LangGraph's server exports only `startServer`, which opens its own port, answers CORS before any code of ours,
 * mounts a route that empties the database, and runs its own worker loop. So its routers and its streaming are
 * imported by their paths, and the build bundles them. They are not public: the package is pinned exactly, and
 * test/server drives them with the SDKs.
 */
import type { Handler, Hono } from "hono";
import manifest from "../../../node_modules/@langchain/langgraph-api/package.json" with { type: "json" };

export { streamState } from "../../../node_modules/@langchain/langgraph-api/dist/stream.mjs";
export { serialiseAsDict } from "../../../node_modules/@langchain/langgraph-api/dist/utils/serde.mjs";

/** Studio uses this version to decide what the server can do. */
export const API_VERSION: string = manifest.version;

/** Loads the modules that only a server needs. They all load the logger, so the logger is silenced first. */
export async function loadServerModules() {
  await silenceLogger();
  const [registry, middleware, protocolService, protocol, ...routers] = await Promise.all([
    import("../../../node_modules/@langchain/langgraph-api/dist/graph/load.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/http/middleware.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/protocol/service.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/api/protocol.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/api/meta.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/api/assistants.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/api/runs.mjs"),
    import("../../../node_modules/@langchain/langgraph-api/dist/api/threads.mjs"),
  ]);
  return {
    registry: registry as Record<"GRAPHS" | "GRAPH_SPEC" | "GRAPH_SCHEMA", Record<string, unknown>>,
    ensureContentType: middleware.ensureContentType,
    ProtocolService: protocolService.ProtocolService as { prototype: unknown },
    protocolRouter: protocol.default as unknown as (upgradeWebSocket: () => Handler, ops: object) => Hono,
    routers: routers.map((router): Hono => router.default),
  };
}

/** LangGraph's logger prints to standard output, and on loading makes the process outlive any uncaught error. */
async function silenceLogger(): Promise<void> {
  const before = {
    uncaughtException: process.listeners("uncaughtException"),
    unhandledRejection: process.listeners("unhandledRejection"),
  };
  const { logger } = await import("../../../node_modules/@langchain/langgraph-api/dist/logging.mjs");
  for (const [event, own] of Object.entries(before)) {
    const emitter: NodeJS.EventEmitter = process;
    for (const listener of emitter.listeners(event))
      if (!own.includes(listener as never)) emitter.off(event, listener as never);
  }
  logger.silent = true;
}
