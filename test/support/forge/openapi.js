// GitHub's own description of its API (MIT, by GitHub), as a judge of requests and replies.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";

const FILE = join(import.meta.dirname, "../../../node_modules/@octokit/openapi/generated/api.github.com.json");

// Ajv takes `nullable` only beside a type.
const api = JSON.parse(readFileSync(FILE, "utf8"), (_, value) => {
  if (value?.nullable !== true || value.type) return value;
  const { nullable: _nullable, ...rest } = value;
  return { anyOf: [rest, { type: "null" }] };
});

const resolved = (node) =>
  node?.$ref
    ? resolved(
        node.$ref
          .split("/")
          .slice(1)
          .reduce((at, key) => at[key], api),
      )
    : node;

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, logger: false, inlineRefs: false });
ajv.addSchema({ components: { schemas: api.components.schemas } }, "github");
const validators = new Map();

function assertFits(schema, value, what) {
  if (!validators.has(schema))
    validators.set(
      schema,
      ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/components', '"github#/components'))),
    );
  const validate = validators.get(schema);
  if (!validate(value)) throw new Error(`${what}: ${ajv.errorsText(validate.errors).slice(0, 500)}`);
}

/** The value, with a blank for each field that is required and that it lacks. A field that GitHub has not is an error. */
function completed(node, value) {
  const schema = resolved(node);
  if (value === null || (value === undefined && schema.nullable)) return null;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices && !schema.properties) {
    const fits = (choice) => Object.keys(Object(value)).every((key) => resolved(choice).properties?.[key]);
    return completed(choices.find(fits) ?? choices[0], value);
  }
  if (schema.type === "array") return (value ?? []).map((item) => completed(schema.items, item));
  if (!schema.properties)
    return value ?? schema.enum?.[0] ?? { string: "", integer: 0, number: 0, boolean: false }[schema.type] ?? {};
  const keys = new Set([...(schema.required ?? []), ...Object.keys(value ?? {})]);
  return Object.fromEntries(
    [...keys].map((key) => {
      if (!schema.properties[key]) throw new Error(`GitHub has no field ${key} in ${schema.title}`);
      return [key, completed(schema.properties[key], value?.[key])];
    }),
  );
}

/** @param route As in `GET /repos/{owner}/{repo}`. */
export function operation(route) {
  const [method, path] = route.split(" ");
  const { parameters = [], requestBody, responses } = api.paths[path][method.toLowerCase()];
  const inQuery = parameters.map(resolved).filter((parameter) => parameter.in === "query");
  return {
    method,
    pattern: new RegExp(`^${path.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`),

    checkRequest(query, body) {
      for (const [name, text] of query) {
        const { schema } = inQuery.find((parameter) => parameter.name === name) ?? {};
        if (!schema) throw new Error(`${route} takes no ${name}`);
        assertFits(schema, schema.type === "integer" ? Number(text) : text, `${route}: ${name}`);
      }
      const schema = requestBody?.content["application/json"].schema;
      if (!schema) return;
      assertFits(schema, body, route);
      for (const key of Object.keys(body)) if (!schema.properties[key]) throw new Error(`${route} takes no ${key}`);
    },

    reply(status, value) {
      const { schema } = resolved(responses[status]).content["application/json"];
      const whole = completed(schema, value);
      assertFits(schema, whole, `The reply to ${route}`);
      return whole;
    },
  };
}
