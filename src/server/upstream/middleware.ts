import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { MiddlewareHandler } from "hono";
import { manifest, upstream } from "./modules.js";

/**
 * What LangGraph's routers expect to run before them, and a way to learn that the current request's client has gone.
 */
export async function upstreamMiddleware() {
  const { contextStorage, getContext } = await upstreamContextStorage();
  const { ensureContentType } = await upstream<{ ensureContentType(): MiddlewareHandler }>("http/middleware");
  return { middleware: [contextStorage(), ensureContentType()], currentSignal: () => getContext().req.raw.signal };
}

/**
 * The copy of Hono's module that LangGraph's routers use, which need not be ours. It keeps the current request in a
 * variable of its own.
 */
function upstreamContextStorage(): Promise<typeof import("hono/context-storage")> {
  const commonJs = createRequire(manifest).resolve("hono/context-storage");
  return import(pathToFileURL(commonJs.replace(/([\\/]dist)[\\/]cjs(?=[\\/]middleware)/, "$1")).href);
}
