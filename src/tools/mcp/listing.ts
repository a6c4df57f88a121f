import { z } from "zod";
import { LIMITS } from "../../job/fields.js";

/* Reads the tools that a server lists. A provider refuses a whole request for one odd schema, so those are mended. */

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
  inputSchema: z
    .looseObject({ properties: z.looseObject({}).nullish(), required: z.array(z.string()).optional().catch(undefined) })
    .nullish(),
});

/** Throws if the tool cannot be used at all. */
export function readListed(given: unknown): Listed {
  const parsed = listedSchema.safeParse(given);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { name, description, annotations, inputSchema } = parsed.data;
  const root = { ...inputSchema, type: "object", properties: inputSchema?.properties ?? {} };
  const readOnly = annotations?.readOnlyHint === true;
  return { name, description: description ?? name, readOnly, inputSchema: mended(root, root, 0) as Schema };
}

/**
 * Without the references that lead nowhere, which then allow any value, and with `items` for each array. A property that
 * has a default is not required: zod lists it as required, though the server fills it in.
 */
function mended(value: unknown, root: Schema, depth: number): unknown {
  if (depth > LIMITS.depth) throw new Error(`its schema is nested more than ${LIMITS.depth} deep`);
  if (Array.isArray(value)) return value.map((item) => mended(item, root, depth + 1));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value)
    .filter(([key, item]) => key !== "$ref" || typeof item !== "string" || leadsSomewhere(item, root))
    .map(([key, item]) => [key, mended(item, root, depth + 1)]);
  const schema = Object.fromEntries(entries);
  if (Array.isArray(schema.required)) {
    schema.required = schema.required.filter((name: string) => schema.properties?.[name]?.default === undefined);
  }
  return schema.type === "array" ? { items: {}, ...schema } : schema;
}

function leadsSomewhere(reference: string, root: Schema): boolean {
  const [start, ...steps] = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return start === "#" && steps.reduce<unknown>((from, step) => Object(from)[step], root) !== undefined;
}
