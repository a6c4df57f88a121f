import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  type Tool as Listed,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import { childEnv, type Env } from "../../base/environment.js";
import { messageOf, Stop } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { McpConfig } from "../../job/schema.js";
import { durationMs } from "../../job/units.js";
import { type ActionResult, type Args, ToolProcessDied } from "../action.js";
import { ProcessGroupStdio } from "./stdio.js";

/** `npx` may have to fetch a server first. */
const START_LIMIT_MS = 120_000;
const MAX_TOOLS = 1000;

/** The protocol's ways of refusing a request before acting on it. */
const REFUSALS: number[] = [ErrorCode.InvalidRequest, ErrorCode.MethodNotFound, ErrorCode.InvalidParams];

/** A connection to one MCP server, made on first use and made again if the server dies. */
export class McpServer {
  #client: Client | undefined;
  #stdio: ProcessGroupStdio | undefined;

  constructor(
    readonly name: string,
    readonly config: McpConfig,
    private readonly env: Env,
  ) {}

  async list(signal?: AbortSignal): Promise<Listed[]> {
    const tools: Listed[] = [];
    let cursor: string | undefined;
    try {
      do {
        const page = await (await this.#connect(signal)).listTools({ cursor });
        tools.push(...page.tools);
        cursor = page.tools.length > 0 ? page.nextCursor : undefined;
      } while (cursor && tools.length < MAX_TOOLS);
      return tools;
    } catch (error) {
      signal?.throwIfAborted();
      throw new Stop("blocked", this.#cannotStart(error));
    }
  }

  /** Answers `ok: false` when the call certainly did not happen, and throws when that is unknown. */
  async call(name: string, args: Args, signal: AbortSignal, reconnected = false): Promise<ActionResult> {
    let client: Client;
    try {
      client = await this.#connect(signal);
    } catch (error) {
      return { ok: false, text: this.#cannotStart(error) };
    }
    try {
      // `callTool` is not used, because it throws after the fact when a result does not fit the tool's output schema.
      const request = { method: "tools/call", params: { name, arguments: args } };
      // The SDK never removes its listener, so each call gets a signal of its own.
      const options = { signal: AbortSignal.any([signal]), timeout: durationMs(this.config.timeout) };
      return answerOf(await client.request(request, CallToolResultSchema, options));
    } catch (error) {
      if (error instanceof McpError && REFUSALS.includes(error.code)) return { ok: false, text: error.message };
      if (this.#stdio && this.#client !== client)
        throw new ToolProcessDied(`the server ${this.name} died. ${this.#stderrTail()}`);
      if (error instanceof McpError) throw error;
      await this.close();
      // A server that was restarted no longer knows the session, and turns the request away unread.
      const status = error instanceof StreamableHTTPError ? (error.code ?? 0) : 0;
      if (![400, 401, 403, 404, 429].includes(status)) throw error;
      return reconnected ? { ok: false, text: messageOf(error) } : this.call(name, args, signal, true);
    }
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.close();
  }

  async #connect(signal: AbortSignal | undefined): Promise<Client> {
    if (this.#client) return this.#client;
    const { command, cwd = ".", env, url = "", api_key_env } = this.config;
    const token = api_key_env && this.env[api_key_env];
    if (api_key_env && !token) throw new Error(`${api_key_env} is not set`);
    this.#stdio = command && new ProcessGroupStdio(command, { cwd, env: childEnv(this.env, env) });
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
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

function answerOf({ content, structuredContent, isError }: CallToolResult): ActionResult {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource" && "text" in part.resource) return part.resource.text;
    return part.type === "resource_link" ? `[link: ${part.uri}]` : `[${part.type} content is not shown]`;
  });
  const text = parts.join("\n") || (structuredContent ? JSON.stringify(structuredContent) : "(no output)");
  try {
    return { ok: !isError, text, data: structuredContent ?? JSON.parse(text) };
  } catch {
    return { ok: !isError, text, data: text };
  }
}
