import { z } from "zod";
import { LIMITS } from "../../job/limits.js";
import { mapSchemas, withoutDanglingReferences } from "../portable-schema.js";

/* Reads the tools that a server lists. */

type Schema = Record<string, unknown>;

export interface Listed {
  name: string;
  description: string;
  readOnly: boolean;
  inputSchema: Schema & { properties?: Schema; required?: string[] };
}

const listedSchema = z.object({
  name: z.string().min(1),
  description: z.string().nullish(),
  annotations: z.object({ readOnlyHint: z.boolean().nullish() }).nullish().catch(undefined),
  execution: z.object({ taskSupport: z.string().nullish() }).nullish().catch(undefined),
  inputSchema: z
    .looseObject({ properties: z.looseObject({}).nullish(), required: z.array(z.string()).optional().catch(undefined) })
    .nullish(),
});

/** Throws if the tool cannot be used at all. */
export function readListed(given: unknown): Listed {
  const parsed = listedSchema.safeParse(given);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { name, description, annotations, execution, inputSchema } = parsed.data;
  if (execution?.taskSupport === "required")
    throw new Error("it runs only as an MCP task, which Longhaul does not support");
  if (isDeeperThan(LIMITS.depth, inputSchema)) throw new Error(`its schema is nested more than ${LIMITS.depth} deep`);
  const root = { ...inputSchema, type: "object", properties: inputSchema?.properties ?? {} };
  return {
    name,
    description: description ?? name,
    readOnly: annotations?.readOnlyHint === true,
    inputSchema: mapSchemas(withoutDanglingReferences(root), withOptionalDefaults),
  };
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (depth < 0) return true;
  return value instanceof Object && Object.values(value).some((item) => isDeeperThan(depth - 1, item));
}

/** A property that has a default is not required: zod lists it as required, though the server fills it in. */
function withOptionalDefaults(schema: Schema): Schema {
  if (!Array.isArray(schema.required)) return schema;
  const hasDefault = (name: string) => Object(schema.properties)[name]?.default !== undefined;
  return { ...schema, required: schema.required.filter((name) => !hasDefault(name)) };
}
