import type { ErrorHandler, MiddlewareHandler } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { BusyError, DatabaseError, Stop, UsageError } from "../base/errors.js";
import { withoutLoneSurrogates } from "../base/text.js";
import { JobError } from "../job/parse.js";

/** Proxies, and Node's own `fetch`, drop a response that stays silent for as long as one command can take. */
const HEARTBEAT_MS = 15_000;

export const finalizeResponse: MiddlewareHandler = async (c, next) => {
  await next();
  const { body, headers } = c.res;
  const type = headers.get("content-type") ?? "";
  if (!body) return;
  if (type.startsWith("application/json")) {
    c.res = new Response(withoutLoneSurrogates(await c.res.text()), c.res);
    return;
  }
  const isEvents = type.startsWith("text/event-stream");
  if (!isEvents && !c.req.path.endsWith("/wait")) return;
  // The SDKs rejoin a broken stream by themselves, if told where.
  const run = headers.get("content-location");
  if (isEvents && run) headers.set("location", `${run}/stream`);
  let timer: NodeJS.Timeout | undefined;
  const beat = (out: TransformStreamDefaultController) => {
    try {
      out.enqueue(Buffer.from(":\n\n"));
    } catch {
      clearInterval(timer);
    }
  };
  // Each chunk is one whole event or value.
  const wellFormed = new TransformStream<Uint8Array, Uint8Array>({
    start(out) {
      if (isEvents) timer = setInterval(() => beat(out), HEARTBEAT_MS);
    },
    transform: (chunk, out) => out.enqueue(Buffer.from(withoutLoneSurrogates(Buffer.from(chunk).toString()))),
    flush: () => clearInterval(timer),
  });
  c.res = new Response(body.pipeThrough(wellFormed), c.res);
};

function statusOf(error: Error): ContentfulStatusCode {
  // An `HTTPException` is recognized by its shape, as LangGraph's routers may have their own copy of Hono.
  if ("getResponse" in error && "status" in error) return error.status as ContentfulStatusCode;
  if (error instanceof UsageError) return 422;
  if (error instanceof BusyError || error instanceof Stop) return 409;
  if (!(error instanceof DatabaseError)) return 500;
  // Class 22 is a value that Postgres cannot take, such as a NUL in a filter.
  return String(Object(error.cause).code).startsWith("22") ? 422 : 503;
}

/** Sends every error as `{ detail }`, which the SDKs expect. A `JobError` also lists its problems by key. */
export const errorResponse =
  (say: (text: string) => void): ErrorHandler =>
  (error, c) => {
    const status = statusOf(error);
    if (status === 500) say(`${c.req.method} ${c.req.path}: ${error.stack}`);
    const detail = status === 500 ? "The server failed. Its log says why." : error.message;
    return c.json({ detail, ...(error instanceof JobError && { problems: error.problems }) }, status);
  };
