import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { childEnv, type Env } from "../../base/environment.js";
import { messageOf, Stop } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { McpConfig } from "../../job/schema.js";
import { durationMs } from "../../job/units.js";
import { type ActionResult, type Args, ToolProcessDied } from "../action.js";
import { answerOf } from "./answer.js";
import { ProcessGroupStdio } from "./stdio.js";

/** `npx` may have to fetch a server first. */
const START_LIMIT_MS = 120_000;
const MAX_TOOLS = 1000;
/** However much progress a call reports. */
const LONGEST_CALL_MS = 60 * 60_000;
/** They may come from a gateway after the server has acted, so an action that gets one is in doubt. */
const GATEWAY_FAILURES = [502, 503, 504];
const RETRY_WAITS_MS = [250, 1000, 2000, 4000, 8000, 15_000];

const PAGE = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

const statusOf = (error: unknown) => (error instanceof StreamableHTTPError ? (error.code ?? 0) : 0);

/** The protocol's ways of refusing a request before acting on it. */
const REFUSALS: number[] = [ErrorCode.InvalidRequest, ErrorCode.MethodNotFound, ErrorCode.InvalidParams];

/** A connection to one MCP server, made on first use and made again if the server dies. */
export class McpServer {
  #client: Client | undefined;
  #connecting: Promise<Client> | undefined;
  #stdio: ProcessGroupStdio | undefined;

  constructor(
    readonly name: string,
    readonly config: McpConfig,
    private readonly env: Env,
  ) {}

  /** Its tools as it lists them. The SDK's `listTools` is not used, because one odd schema makes it refuse them all. */
  async list(signal?: AbortSignal): Promise<unknown[]> {
    const tools: unknown[] = [];
    let cursor: string | undefined;
    try {
      do {
        const request = { method: "tools/list", params: { cursor } };
        const page = await this.#patiently(async () => (await this.#connect(signal)).request(request, PAGE), signal);
        tools.push(...page.tools);
        cursor = page.tools.length > 0 ? (page.nextCursor ?? undefined) : undefined;
      } while (cursor && tools.length < MAX_TOOLS);
      return tools;
    } catch (error) {
      signal?.throwIfAborted();
      throw new Stop("blocked", this.#cannotStart(error));
    }
  }

  /** For a call that is safe to make twice. It is made again while the server says that it is busy. */
  read(name: string, args: Args, signal: AbortSignal): Promise<ActionResult> {
    return this.#patiently(() => this.call(name, args, signal), signal);
  }

  /** Answers `ok: false` when the call certainly did not happen, and throws when that is unknown. */
  async call(name: string, args: Args, signal: AbortSignal, reconnected = false): Promise<ActionResult> {
    let client: Client;
    try {
      client = await this.#patiently(() => this.#connect(signal), signal);
    } catch (error) {
      return { ok: false, text: this.#cannotStart(error) };
    }
    try {
      // `callTool` is not used, because it throws after the fact when a result does not fit the tool's output schema.
      const request = { method: "tools/call", params: { name, arguments: args } };
      const timeout = durationMs(this.config.timeout);
      const result = await client.request(request, CallToolResultSchema, {
        // The SDK never removes its listener, so each call gets a signal of its own.
        signal: AbortSignal.any([signal]),
        timeout,
        // A server reports progress only to a caller that listens.
        onprogress: () => {},
        resetTimeoutOnProgress: true,
        maxTotalTimeout: Math.max(timeout, LONGEST_CALL_MS),
      });
      return answerOf(result);
    } catch (error) {
      if (error instanceof McpError && REFUSALS.includes(error.code)) return { ok: false, text: error.message };
      if (this.#stdio && this.#client !== client)
        throw new ToolProcessDied(`the server ${this.name} died. ${this.#stderrTail()}`);
      // A busy server still knows the session, and what the model has done in it.
      if (error instanceof McpError || GATEWAY_FAILURES.includes(statusOf(error))) throw error;
      await this.close();
      // A server that was restarted no longer knows the session, and turns the request away unread.
      if (![400, 401, 403, 404, 429].includes(statusOf(error))) throw error;
      return reconnected ? { ok: false, text: messageOf(error) } : this.call(name, args, signal, true);
    }
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.close();
  }

  async #patiently<T>(attempt: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    for (const waitMs of RETRY_WAITS_MS) {
      try {
        return await attempt();
      } catch (error) {
        if (![429, ...GATEWAY_FAILURES].includes(statusOf(error))) throw error;
        await sleep(waitMs, undefined, { signal });
      }
    }
    return attempt();
  }

  #headers(): Record<string, string> {
    const { api_key_env, headers = {} } = this.config;
    const read = (variable: string) => {
      const value = this.env[variable]?.trim();
      if (!value) throw new Error(`${variable} is not set`);
      return value;
    };
    const named = Object.entries(headers).map(([header, variable]) => [header.toLowerCase(), read(variable)]);
    return { ...(api_key_env && { authorization: `Bearer ${read(api_key_env)}` }), ...Object.fromEntries(named) };
  }

  /** Items that work at once share the connection, and must not each start the server. */
  async #connect(signal: AbortSignal | undefined): Promise<Client> {
    if (this.#client) return this.#client;
    this.#connecting ??= this.#start(signal).finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async #start(signal: AbortSignal | undefined): Promise<Client> {
    const { command, cwd = ".", env, url = "" } = this.config;
    const headers = this.#headers();
    this.#stdio = command && new ProcessGroupStdio(command, { cwd, env: childEnv(this.env, env) });
    const transport =
      this.#stdio ?? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers, redirect: "error" } });

    const client = new Client({ name: "longhaul", version: "1" });
    client.onclose = () => {
      if (this.#client === client) this.#client = undefined;
    };
    await client.connect(transport, { timeout: START_LIMIT_MS, signal: signal && AbortSignal.any([signal]) });
    this.#client = client;
    return client;
  }

  #stderrTail(): string {
    return oneLine(this.#stdio?.stderrTail ?? "", 1000);
  }

  #cannotStart(error: unknown): string {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    return `The MCP server ${this.name} cannot be reached: ${messageOf(cause)}. ${this.#stderrTail()}`.trim();
  }
}
