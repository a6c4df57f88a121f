import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { PgBoss } from "pg-boss";
import { z } from "zod";
import { UsageError } from "../base/errors.js";
import type { Longhaul } from "../threads/longhaul.js";
import type { ThreadServices } from "../threads/services.js";
import type { Policy } from "./policy.js";

/** What the routes work with. */
export interface Backend extends ThreadServices {
  longhaul: Longhaul;
  boss: PgBoss;
  policy: Policy;
  /** Tells this process's worker, if it has one, that there is work. */
  nudge(): void;
}

export function refuse(status: ContentfulStatusCode, message: string): never {
  throw new HTTPException(status, { message });
}

export function readAs<T>(schema: z.ZodType<T>, value: unknown): T {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new UsageError(z.prettifyError(parsed.error));
  return parsed.data;
}

/**
 * Reads a request's JSON body. A missing body counts as an empty object.
 * @param neverNull Fields in which null is an error, rather than a way to omit the field.
 */
export async function bodyAs<T>(
  schema: z.ZodType<T>,
  request: { text(): Promise<string> },
  neverNull: string[] = [],
): Promise<T> {
  const text = await request.text();
  let value: unknown;
  try {
    // Clients write an absent field as null.
    value = Object.fromEntries(
      Object.entries(JSON.parse(text || "{}")).filter(([key, field]) => field !== null || neverNull.includes(key)),
    );
  } catch {
    refuse(400, "The body must be a JSON object.");
  }
  return readAs(schema, value);
}

export const MAX_PAGE = 1000;
export const paging = z.object({
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(10),
  offset: z.coerce.number().int().min(0).default(0),
});
