import type { ValidateFunction } from "ajv";
import { compileSchema } from "../base/json-schema.js";
import { digest } from "../base/text.js";

/*
 * A provider refuses a whole request for one schema that it does not accept. Anthropic is the strictest: a schema must
 * be valid under JSON Schema 2020-12, and each property's name must match `PROPERTY_NAME`. So the model is shown a
 * repaired form of an outside tool's schema. Its arguments are still checked against the tool's own schema.
 */

type Schema = Record<string, unknown>;

export interface PortableSchema {
  parameters: Schema;
  /** The tool's own name for each argument that the model knows by an alias. */
  ownNames: Map<string, string>;
}

const PROPERTY_NAME = /^[\w.-]{1,64}$/;

/** The keywords that hold a schema or a list of schemas, and those that hold schemas by name. */
const SUBSCHEMAS = `items prefixItems contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties
  allOf anyOf oneOf not if then else`.split(/\s+/);
const NAMED_SUBSCHEMAS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

const mendedBefore = new WeakMap<Schema, PortableSchema>();
let fitsDraft2020: ValidateFunction | undefined;

export function portableSchema(own: Schema): PortableSchema {
  let portable = mendedBefore.get(own);
  if (!portable) {
    const ownNames = new Map<string, string>();
    const mended = mapSchemas(own, (schema) => withAliases(withoutInvalidKeywords(withItems(schema)), ownNames));
    portable = { parameters: withoutDanglingReferences(mended), ownNames };
    mendedBefore.set(own, portable);
  }
  return portable;
}

/** The model's arguments, at any depth, under the names that the tool gave them. */
export function withOwnNames(value: unknown, ownNames: PortableSchema["ownNames"]): unknown {
  if (ownNames.size === 0) return value;
  if (Array.isArray(value)) return value.map((item) => withOwnNames(item, ownNames));
  if (!isObject(value)) return value;
  return mapEntries(value, (name, item) => [ownNames.get(name) ?? name, withOwnNames(item, ownNames)]);
}

/** A name of at most 64 letters, digits, - and _. It ends in a hash, so that two names never share an alias. */
export const aliasOf = (name: string): string =>
  `${name.replace(/[^\w-]/g, "_").slice(0, 58)}_${digest(name).slice(0, 5)}`;

/** Drops each `$ref` that leads nowhere, so that any value is allowed in its place. */
export function withoutDanglingReferences(root: Schema): Schema {
  const leadsSomewhere = (reference: string) => {
    const [start, ...steps] = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    return start === "#" && steps.reduce<unknown>((from, step) => Object(from)[step], root) !== undefined;
  };
  return mapSchemas(root, (schema) => {
    const { $ref, ...rest } = schema;
    return typeof $ref === "string" && !leadsSomewhere($ref) ? rest : schema;
  });
}

/** Applies a change to a schema and to every schema in it, innermost first. Data, such as a default, is left alone. */
export function mapSchemas(root: Schema, change: (schema: Schema) => Schema): Schema {
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    return isObject(value) ? mapSchemas(value, change) : value;
  };
  const visited = mapEntries(root, (keyword, value) => {
    if (SUBSCHEMAS.includes(keyword) || keyword === "additionalItems") return [keyword, visit(value)];
    const named = NAMED_SUBSCHEMAS.includes(keyword) && isObject(value);
    return [keyword, named ? mapEntries(value, (name, schema) => [name, visit(schema)]) : value];
  });
  return change(visited);
}

/** Rewrites an older draft's tuple in 2020-12 syntax. Every array gets a schema as `items`, as OpenAI demands. */
function withItems(schema: Schema): Schema {
  if (Array.isArray(schema.items)) {
    const { items, additionalItems, ...rest } = schema;
    return withItems({ ...rest, prefixItems: items, items: additionalItems ?? {} });
  }
  if (schema.items === false && Array.isArray(schema.prefixItems))
    return { ...schema, items: {}, maxItems: schema.prefixItems.length };
  return [schema.type].flat().includes("array") ? { items: {}, ...schema } : schema;
}

/** Drops what 2020-12 does not allow, such as `required: true` or `type: "int"`. */
function withoutInvalidKeywords(given: Schema): Schema {
  fitsDraft2020 ??= compileSchema({ $ref: "https://json-schema.org/draft/2020-12/schema" });
  const fits = (schema: unknown) => Boolean(fitsDraft2020?.(schema));
  if (fits(given)) return given;
  // An invalid property is emptied first, so that it does not cause all of `properties` to be dropped.
  const properties =
    isObject(given.properties) && mapEntries(given.properties, (name, each) => [name, fits(each) ? each : {}]);
  const schema = { ...given, ...(properties && { properties }) };
  return Object.fromEntries(Object.entries(schema).filter(([keyword, value]) => fits({ [keyword]: value })));
}

/** Gives an alias to each property whose name would be refused, and notes it in `ownNames`. */
function withAliases(schema: Schema, ownNames: PortableSchema["ownNames"]): Schema {
  const shownAs = (name: string) => {
    if (PROPERTY_NAME.test(name)) return name;
    ownNames.set(aliasOf(name), name);
    return aliasOf(name);
  };
  const shown = (name: string, property: unknown): [string, unknown] => {
    if (shownAs(name) === name) return [name, property];
    const description = `The argument ${JSON.stringify(name)}. ${Object(property).description ?? ""}`.trim();
    return [shownAs(name), { ...Object(property), description }];
  };
  return {
    ...schema,
    ...(isObject(schema.properties) && { properties: mapEntries(schema.properties, shown) }),
    ...(Array.isArray(schema.required) && { required: schema.required.map(shownAs) }),
  };
}

const isObject = (value: unknown): value is Schema =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const mapEntries = (object: Schema, change: (key: string, value: unknown) => [string, unknown]): Schema =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => change(key, value)));
