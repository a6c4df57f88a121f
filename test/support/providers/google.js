// The Gemini API's generateContent.
import { prefixesOf } from "./cache.js";
import { isGenuine, needsSignatures, refuseUnsigned, sign } from "./google-signatures.js";
import { THOUGHT } from "./script.js";
import { isObject, names, refuse, repeated } from "./strict.js";
import { CRLF_SSE, newId, piecesOf } from "./wire.js";

const PATH = /^\/v1beta\/models\/([^/:]+):(streamGenerateContent|generateContent)$/;
const FIELDS = {
  request: names(`
    model contents tools toolConfig safetySettings systemInstruction generationConfig cachedContent serviceTier store`),
  config: names(`
    stopSequences responseMimeType responseSchema responseJsonSchema responseModalities candidateCount maxOutputTokens
    temperature topP topK seed presencePenalty frequencyPenalty responseLogprobs logprobs enableEnhancedCivicAnswers
    speechConfig thinkingConfig imageConfig mediaResolution`),
  content: names("role parts"),
  part: names(`
    text thought thoughtSignature partMetadata inlineData fileData functionCall functionResponse executableCode
    codeExecutionResult videoMetadata mediaResolution`),
  call: names("id name args"),
  result: names("id name response parts willContinue scheduling"),
  declaration: names("name description behavior parameters parametersJsonSchema response responseJsonSchema"),
  schema: names(`
    type format title description nullable enum maxItems minItems properties required minProperties maxProperties
    minLength maxLength pattern example anyOf propertyOrdering default items minimum maximum`),
};
const STATUSES = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  504: "DEADLINE_EXCEEDED",
};

const error = (code, message) => ({
  status: code,
  body: { error: { code, message, status: STATUSES[code] ?? "UNAVAILABLE" } },
});
const queryOf = (url) => new URLSearchParams(url.split("?")[1]);

export const google = {
  path: PATH,
  format: CRLF_SSE,
  error,
  read,
  answer,
  keyOf: ({ headers, url }) => headers["x-goog-api-key"] ?? queryOf(url).get("key"),
  wrongKey() {
    const reply = error(400, "API key not valid. Please pass a valid API key.");
    reply.body.error.details = [
      { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: "API_KEY_INVALID", domain: "googleapis.com" },
    ];
    return reply;
  },
  useCache: ({ prefixes }, { cache }) => cache.implicit(prefixes),
  overflow: ({ tokens }, { window }) =>
    tokens > window &&
    error(400, `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`),
  failure: (message) => [error(503, message).body],
};

/** Reads one protobuf message: names may be in snake case, and unknown ones are refused. */
function fieldsOf(object, kind, at) {
  if (!isObject(object)) refuse(`Invalid value at '${at}', ${JSON.stringify(object)}`);
  const entries = Object.entries(object).map(([name, value]) => {
    const camel = name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());
    if (kind && !FIELDS[kind].includes(camel)) {
      refuse(`Invalid JSON payload received. Unknown name "${name}"${at ? ` at '${at}'` : ""}: Cannot find field.`);
    }
    return [camel, value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

function read({ body, url }, { issued }) {
  const [, model, method] = PATH.exec(url.split("?")[0]);
  const stream = method === "streamGenerateContent";
  if (stream && queryOf(url).get("alt") !== "sse") refuse("This stand-in streams only with alt=sse.");
  const request = fieldsOf(body, "request", "");
  const config = fieldsOf(request.generationConfig ?? {}, "config", "generation_config");
  const thinking = fieldsOf(config.thinkingConfig ?? {}, undefined, "generation_config.thinking_config");
  const declarations = (request.tools ?? []).flatMap(readTool);
  const twice = repeated(declarations.map(({ name }) => name));
  if (twice) refuse(`Duplicate function declaration found: ${twice}`);
  if (!request.contents?.length) refuse("* GenerateContentRequest.contents: contents is not specified");
  const system = request.systemInstruction ? [readContent(request.systemInstruction, "system_instruction")] : [];
  const contents = request.contents.map((content, index) => readContent(content, `contents[${index}]`));
  checkTurns(contents);
  if (needsSignatures(model)) checkSigned(contents);

  const parts = contents.flatMap((content) => content.parts);
  return {
    model,
    stream,
    outputLimit: config.maxOutputTokens,
    thinks: thinking.thinkingBudget !== 0,
    showsThoughts: thinking.includeThoughts,
    tools: declarations.map(({ name }) => name),
    messages: [...system, ...contents].flatMap(({ role, parts }) =>
      parts.map((part) => ({ fromModel: role === "model", text: partText(part) })),
    ),
    opaque: parts.filter((part) => isGenuine(part.thoughtSignature, issued)).length,
    ...prefixesOf(model, [system, declarations, ...parts]),
  };
}

function partText({ text, thought, functionResponse }) {
  if (!functionResponse) return thought ? "" : (text ?? "");
  const values = Object.values(functionResponse.response);
  return values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join("\n");
}

function readTool(tool, index) {
  return (fieldsOf(tool, undefined, `tools[${index}]`).functionDeclarations ?? []).map((given, position) => {
    const at = `tools[${index}].function_declarations[${position}]`;
    const declaration = fieldsOf(given, "declaration", at);
    if (!/^[a-zA-Z_][\w.:-]{0,63}$/.test(declaration.name ?? "")) {
      refuse(`* GenerateContentRequest.${at}.name: Invalid function name. Must start with a letter or an underscore.`);
    }
    if (declaration.parameters && declaration.parametersJsonSchema) {
      refuse(`* GenerateContentRequest.${at}: parameters and parameters_json_schema are mutually exclusive.`);
    }
    if (declaration.parameters) checkSchema(declaration.parameters, `${at}.parameters`);
    return declaration;
  });
}

function checkSchema(given, at) {
  const schema = fieldsOf(given, "schema", at);
  if (Array.isArray(schema.type)) {
    refuse(
      `Invalid JSON payload received. Unknown name "type" at '${at}': Proto field is not repeating, cannot start list.`,
    );
  }
  const choice = schema.enum?.find((value) => typeof value !== "string");
  if (choice !== undefined) refuse(`Invalid value at '${at}.enum[0]' (TYPE_STRING), ${choice}`);
  if (/^array$/i.test(schema.type) && !schema.items) refuse(`* GenerateContentRequest.${at}.items: missing field.`);
  if (schema.items) checkSchema(schema.items, `${at}.items`);
  for (const [index, option] of (schema.anyOf ?? []).entries()) checkSchema(option, `${at}.any_of[${index}]`);
  for (const [index, property] of Object.values(schema.properties ?? {}).entries()) {
    checkSchema(property, `${at}.properties[${index}].value`);
  }
}

function readContent(content, at) {
  const { role = "user", parts } = fieldsOf(content, "content", at);
  if (!parts?.length) refuse(`* GenerateContentRequest.${at}.parts: contents.parts must not be empty.`);
  return { role, parts: parts.map((part, index) => readPart(part, `${at}.parts[${index}]`)) };
}

function readPart(given, at) {
  const part = fieldsOf(given, "part", at);
  const { text, thoughtSignature, functionCall: call, functionResponse: result } = part;
  if (!text && !call && !result && !part.inlineData && !part.fileData && !(text === "" && thoughtSignature)) {
    refuse(`* GenerateContentRequest.${at}.data: required oneof field 'data' must have one initialized field`);
  }
  if (call) fieldsOf(fieldsOf(call, "call", `${at}.function_call`).args ?? {}, undefined, `${at}.function_call.args`);
  if (result) {
    const { response } = fieldsOf(result, "result", `${at}.function_response`);
    fieldsOf(response, undefined, `${at}.function_response.response`);
  }
  if ((call ?? result) && !(call ?? result).name) refuse(`* GenerateContentRequest.${at}.name: Name cannot be empty.`);
  return part;
}

const callsOf = (content) => content?.parts.flatMap((part) => part.functionCall ?? []) ?? [];
const resultsOf = (content) => content?.parts.flatMap((part) => part.functionResponse ?? []) ?? [];

function checkTurns(contents) {
  for (const [index, content] of contents.entries()) {
    if (content.role !== "user" && content.role !== "model") refuse("Please use a valid role: user, model.");
    if (resultsOf(content).length > 0 && callsOf(contents[index - 1]).length === 0) {
      refuse("Please ensure that function response turn comes immediately after a function call turn.");
    }
    const calls = callsOf(content);
    if (calls.length === 0) continue;
    if (contents[index - 1]?.role !== "user") {
      refuse(
        "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
      );
    }
    const results = resultsOf(contents[index + 1]);
    if (results.length !== calls.length) {
      refuse(
        "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.",
      );
    }
    const namesOf = (list) => String(list.map(({ name }) => name).sort());
    if (namesOf(results) !== namesOf(calls)) {
      refuse(
        `Please ensure that the function responses (${namesOf(results)}) match the function calls (${namesOf(calls)}).`,
      );
    }
    const twice = repeated(calls.flatMap(({ id }) => id || []));
    if (twice) refuse(`Duplicate function call id found: ${twice}`);
  }
}

/** The current turn starts at the last user message that is not a function's response. */
function checkSigned(contents) {
  const turnStart = contents.findLastIndex((content) => content.role === "user" && resultsOf(content).length === 0);
  for (const [index, { parts }] of contents.entries()) {
    const first = parts.find((part) => part.functionCall);
    if (first && index > turnStart && !first.thoughtSignature) refuseUnsigned(first.functionCall.name, index);
  }
}

/** Gemini sends a call whole or not at all, and gives it no id. */
function answer(turn, usage, { model, showsThoughts }, { issued }) {
  const calls = turn.calls.filter(({ args }) => isObject(args));
  const thoughts = showsThoughts && turn.reasoning > 0 ? [{ text: THOUGHT, thought: true }] : [];
  const text = turn.ending === "refusal" ? "" : turn.text;
  const callParts = calls.map(({ name, args }, index) => ({
    functionCall: { name, args },
    ...(index === 0 && { thoughtSignature: sign(issued) }),
  }));
  const textSignature = text && turn.ending === "stop" && { thoughtSignature: sign(issued) };

  const responseId = newId("");
  const usageMetadata = {
    promptTokenCount: usage.input,
    ...(usage.output > usage.reasoning && { candidatesTokenCount: usage.output - usage.reasoning }),
    totalTokenCount: usage.input + usage.output,
    ...(usage.cached > 0 && { cachedContentTokenCount: usage.cached }),
    ...(usage.reasoning > 0 && { thoughtsTokenCount: usage.reasoning }),
  };
  const chunk = (parts, ending) => ({
    candidates: [{ content: { ...(parts.length > 0 && { parts }), role: "model" }, ...ending, index: 0 }],
    usageMetadata,
    modelVersion: model,
    responseId,
  });
  const ending = endingOf(turn);
  const streamed = [...thoughts, ...piecesOf(text).map((piece) => ({ text: piece })), ...callParts];
  return {
    whole: chunk([...thoughts, ...(text ? [{ text, ...textSignature }] : []), ...callParts], ending),
    events: streamed.map((part) => chunk([part])),
    finish: [chunk(ending.finishReason === "STOP" ? [{ text: "", ...textSignature }] : [], ending)],
  };
}

function endingOf({ ending, text, calls }) {
  if (ending === "limit") return { finishReason: "MAX_TOKENS" };
  if (ending === "refusal") return { finishReason: "PROHIBITED_CONTENT", finishMessage: text };
  const broken = calls.find(({ args }) => !isObject(args));
  if (!broken) return { finishReason: "STOP" };
  const finishMessage = `Malformed function call: ${broken.name}(${broken.json})`;
  return { finishReason: "MALFORMED_FUNCTION_CALL", finishMessage };
}
