// What OpenAI's two APIs share.
import { isObject, refuse, unknownField } from "./strict.js";
import { bearerOf } from "./wire.js";

const MAX_TOOLS = 128;

/** The models that cache at breakpoints, charge for writes, and take function tools only on the Responses API. */
export const isCurrentGpt = (model) => /^gpt-(5\.6|6)/.test(model);
export const isReasoningGpt = (model) => /^(gpt-[56]|o\d)/.test(model);

function error(status, message, { param = null, code = null } = {}) {
  const kind =
    status === 429
      ? { type: "requests", code: "rate_limit_exceeded" }
      : { type: status >= 500 ? "server_error" : "invalid_request_error", code };
  return { status, body: { error: { message, param, ...kind } } };
}

export const openai = {
  error,
  keyOf: (request) => bearerOf(request) ?? request.headers["api-key"],
  wrongKey: () => error(401, "Incorrect API key provided.", { code: "invalid_api_key" }),
  useCache({ model, body, prefixes }, { cache }) {
    if (!isCurrentGpt(model)) return cache.implicit(prefixes);
    const automatic = body.prompt_cache_options?.mode !== "explicit";
    return cache.atBreakpoints(prefixes, { lookBack: Number.POSITIVE_INFINITY, automatic });
  },
};

export function checkFields(object, known, at = "") {
  const name = unknownField(object, known);
  if (name) refuse(`Unknown parameter: '${at}${name}'.`, { param: at + name, code: "unknown_parameter" });
}

export function checkPresent(value, param) {
  if (value === undefined || value === null) {
    refuse(`Missing required parameter: '${param}'.`, { param, code: "missing_required_parameter" });
  }
}

export function checkString(value, param, maximum = Number.POSITIVE_INFINITY) {
  checkPresent(value, param);
  if (typeof value !== "string") {
    refuse(`Invalid type for '${param}': expected a string.`, { param, code: "invalid_type" });
  }
  if (value === "") {
    const expected = "Expected a string with minimum length 1, but got an empty string instead.";
    refuse(`Invalid '${param}': empty string. ${expected}`, { param, code: "empty_string" });
  }
  if (value.length > maximum) {
    const expected = `Expected a string with maximum length ${maximum}, but got a string with length ${value.length} instead.`;
    refuse(`Invalid '${param}': string too long. ${expected}`, { param, code: "string_above_max_length" });
  }
}

/** @param functions Each tool's `{ name, parameters, strict }`. */
export function checkFunctions(functions, nameParam) {
  if (functions.length > MAX_TOOLS) {
    const expected = `Expected an array with maximum length ${MAX_TOOLS}, but got an array with length ${functions.length} instead.`;
    refuse(`Invalid 'tools': array too long. ${expected}`, { param: "tools", code: "array_above_max_length" });
  }
  for (const [index, { name, parameters, strict }] of functions.entries()) {
    const param = `tools[${index}].${nameParam}`;
    checkString(name, param, 64);
    if (!/^[\w-]+$/.test(name)) {
      const expected = "Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.";
      refuse(`Invalid '${param}': string does not match pattern. ${expected}`, { param, code: "invalid_value" });
    }
    const fault = parameters && (topLevelFault(parameters) ?? (strict && strictFault(parameters)));
    if (fault) refuse(`Invalid schema for function '${name}': ${fault}`, { code: "invalid_function_parameters" });
  }
}

function topLevelFault(schema) {
  if (schema.type === "object" && !["oneOf", "anyOf", "allOf", "enum", "not"].some((name) => name in schema)) return;
  return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.";
}

function strictFault(schema) {
  if (!isObject(schema)) return;
  const properties = schema.properties ?? {};
  if (schema.type === "object" && schema.additionalProperties !== false) {
    return "'additionalProperties' is required to be supplied and to be false.";
  }
  const optional = Object.keys(properties).find((name) => !schema.required?.includes(name));
  if (optional) {
    return `'required' is required to be supplied and to be an array including every key in properties. Missing '${optional}'.`;
  }
  return [...Object.values(properties), schema.items, ...(schema.anyOf ?? [])].map(strictFault).find(Boolean);
}
