import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { SCRIPTED_MODEL_VARIABLE } from "../base/environment.js";
import { messageOf } from "../base/errors.js";
import { conversationFault, type RequestMessage, textOf } from "./strict.js";

type Role = "planner" | "executor" | "summarizer" | "judge" | "delegate";

/** A request's role is recognized by the tool with which that role finishes. */
const ENDINGS = [
  ["submit_plan", "planner"],
  ["finish_milestone", "executor"],
  ["submit_verdict", "judge"],
] as const;

export interface ScriptedRequest {
  role: Role;
  /** How many requests this role has made before. */
  index: number;
  /** The current milestone's id, read from an executor's prompt. */
  milestone: string | undefined;
  /** The text of all the messages. */
  text: string;
  /** The text of the messages since the model last spoke. */
  latest: string;
  body: { model: string; messages: RequestMessage[]; [key: string]: unknown };
  headers: Record<string, unknown>;
}

export interface ScriptedCall {
  name: string;
  /** A string is sent as it is, so it can be broken JSON. */
  args?: unknown;
}

/** Text, one or more tool calls, or any HTTP response at all. */
export type ScriptedReply =
  string | ScriptedCall | ScriptedCall[] | { status: number; body: unknown; headers?: Record<string, string> };

type Responder = (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>;

/** For each role, its replies in order, or a function that answers every request. */
export type Script = { [R in Role]?: Responder | (ScriptedReply | Responder)[] } & {
  /** A prompt and output limit that add up to more tokens than this are refused. */
  window?: number;
};

export interface ScriptedModel {
  /** The variables that point Longhaul at this model, and that let it run on a machine with no sandbox. */
  env: { LONGHAUL_MODEL: string; OPENAI_BASE_URL: string; [SCRIPTED_MODEL_VARIABLE]: string };
  requests: ScriptedRequest[];
  /** Throws if a request was malformed or had no reply, or if a listed reply was never asked for. */
  assertFollowed(): void;
  close(): Promise<void>;
}

/** A picture counts as a thousand tokens, as providers count its pixels and not its bytes. */
const PICTURE = " ".repeat(4000);
const tokensOf = (value: unknown) =>
  Math.ceil(JSON.stringify(value).replace(/data:image\/\w+;base64,[\w+/=]*/g, PICTURE).length / 4);
const refusal = (message: string) => ({ status: 400, body: { error: { message } } });

/** Starts a fake model: an OpenAI-compatible server on loopback that follows a script, as strictly as a real one. */
export async function scriptedModel(script: Script): Promise<ScriptedModel> {
  const requests: ScriptedRequest[] = [];
  const asked: Record<Role, number> = { planner: 0, executor: 0, summarizer: 0, judge: 0, delegate: 0 };
  const faults: string[] = [];

  async function respond(body: ScriptedRequest["body"], headers: ScriptedRequest["headers"]) {
    const fault = conversationFault(body.messages);
    if (fault) throw new Error(fault);
    const promptTokens = tokensOf([body.messages, body.tools]);
    if (script.window && promptTokens + Number(body.max_tokens ?? 0) > script.window) {
      return refusal(`This model's maximum context length is ${script.window} tokens.`);
    }
    const request = describe(body, headers, asked);
    requests.push(request);
    const lines = script[request.role] ?? (request.role === "summarizer" ? () => "Nothing to note." : []);
    const line = Array.isArray(lines) ? lines[request.index] : lines;
    if (line === undefined) throw new Error(`the script has no reply ${request.index + 1} for the ${request.role}`);
    const reply = typeof line === "function" ? await line(request) : line;
    return typeof reply === "object" && "status" in reply ? reply : completion(reply, promptTokens, requests.length);
  }

  const server = createServer(async (request, response) => {
    const reply: Extract<ScriptedReply, { status: number }> = await json(request)
      .then((body) => respond(body as ScriptedRequest["body"], request.headers))
      .catch((error) => {
        if (request.complete) faults.push(messageOf(error));
        return refusal(`Scripted model: ${messageOf(error)}`);
      });
    response.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
    response.end(typeof reply.body === "string" ? reply.body : JSON.stringify(reply.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    env: {
      LONGHAUL_MODEL: "scripted",
      OPENAI_BASE_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
      [SCRIPTED_MODEL_VARIABLE]: "1",
    },
    requests,
    assertFollowed() {
      const unused = Object.entries(asked).flatMap(([role, count]) => {
        const lines = script[role as Role];
        return Array.isArray(lines) && lines.length > count
          ? `${lines.length - count} ${role} replies were not used`
          : [];
      });
      if (faults.length + unused.length > 0) throw new Error(`Scripted model: ${[...faults, ...unused].join("; ")}`);
    },
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

function describe(
  body: ScriptedRequest["body"],
  headers: ScriptedRequest["headers"],
  asked: Record<Role, number>,
): ScriptedRequest {
  const tools = ((body.tools ?? []) as { function: { name: string } }[]).map((tool) => tool.function.name);
  const role = ENDINGS.find(([name]) => tools.includes(name))?.[1] ?? (tools.length > 0 ? "delegate" : "summarizer");
  const texts = body.messages.map(textOf);
  const text = texts.join("\n");
  const latest = texts.slice(body.messages.findLastIndex((message) => message.role === "assistant") + 1).join("\n");
  const milestone = /^Current milestone: ([^:]+):/m.exec(text)?.[1];
  return { role, index: asked[role]++, milestone, text, latest, body, headers };
}

function completion(reply: string | ScriptedCall | ScriptedCall[], promptTokens: number, serial: number) {
  const calls = (typeof reply === "string" ? [] : [reply].flat()).map(({ name, args = {} }, index) => ({
    id: `call_${serial}_${index}`,
    type: "function",
    function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
  }));
  const message = { role: "assistant", ...(typeof reply === "string" ? { content: reply } : { tool_calls: calls }) };
  const usage = { prompt_tokens: promptTokens, completion_tokens: tokensOf(message) };
  const choice = { index: 0, message, finish_reason: calls.length > 0 ? "tool_calls" : "stop" };
  return { status: 200, body: { object: "chat.completion", choices: [choice], usage } };
}
