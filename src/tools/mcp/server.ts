import { setTimeout as sleep } from "node:timers/promises";
import { type Client, ProtocolError, ProtocolErrorCode, SdkError, type Tool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { childEnv, type Env } from "../../base/environment.js";
import { messageOf, Stop } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { McpConfig } from "../../job/schema.js";
import { durationMs } from "../../job/units.js";
import { type ActionResult, type Args, ToolBlocked, ToolProcessDied } from "../action.js";
import { answerOf } from "./answer.js";
import { connectClient, statusOf } from "./connect.js";
import { httpTransport } from "./http.js";
import type { Listed } from "./listing.js";
import { RenewalFailed } from "./oauth/tokens.js";
import { ProcessGroupStdio } from "./stdio.js";

const MAX_TOOLS = 1000;
const MAX_PAGES = 1000;
/** The longest that a call may take, however much progress it reports. */
const LONGEST_CALL_MS = 60 * 60_000;
/** A gateway may send these statuses after the server has acted, so an action that gets one is in doubt. */
const GATEWAY_FAILURES = [502, 503, 504];
const RETRY_WAITS_MS = [250, 1000, 2000, 4000, 8000, 15_000];

const PAGE = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

/** The protocol's code for headers that disagree with the request's body. The SDK exports no name for it. */
const HEADER_MISMATCH = -32020;
/** The protocol's ways of refusing a request before acting on it. */
const REFUSALS: number[] = [
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.MissingRequiredClientCapability,
  ProtocolErrorCode.UnsupportedProtocolVersion,
  HEADER_MISMATCH,
];

/** The server has not acted on a request whose token could not be renewed, so even an action can be sent again. */
const isRenewalFailure = (error: unknown) => error instanceof RenewalFailed;
const isBusy = (error: unknown) => [429, ...GATEWAY_FAILURES].includes(statusOf(error)) || isRenewalFailure(error);
const rootCause = (error: unknown): unknown => (error instanceof Error && error.cause ? rootCause(error.cause) : error);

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

  /**
   * Returns the server's tools as it lists them, and whether the whole list was read. The SDK's `listTools` is not
   * used, because one malformed schema makes it reject every tool.
   */
  async list(signal?: AbortSignal): Promise<{ tools: unknown[]; whole: boolean }> {
    const tools = new Map<string, unknown>();
    const cursors = new Set<string>();
    try {
      for (let cursor: string | undefined; tools.size < MAX_TOOLS && cursors.size < MAX_PAGES; ) {
        const request = { method: "tools/list", params: { cursor } };
        const ask = async () => (await this.#connect(signal)).request(request, PAGE, { signal });
        const page = await this.#patiently(ask, isBusy, signal);
        // Some servers end their list with the cursor "", and answer that with the first page again.
        for (const tool of page.tools) tools.set(JSON.stringify(tool), tool);
        cursor = page.nextCursor ?? undefined;
        if (cursor === undefined || cursors.has(cursor)) return { tools: [...tools.values()], whole: true };
        cursors.add(cursor);
      }
      return { tools: [...tools.values()], whole: false };
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof ToolBlocked ? error : new Stop("blocked", this.#cannotStart(error));
    }
  }

  /** Makes a call that is safe to repeat, and retries it while the server says that it is busy. */
  read(tool: Listed, args: Args, signal: AbortSignal): Promise<ActionResult> {
    return this.#patiently(() => this.call(tool, args, signal), isBusy, signal);
  }

  /**
   * Returns `ok: false` when the call certainly did not happen, and throws when that is unknown. It throws
   * `ToolBlocked` when the server wants credentials that only the owner can give.
   */
  async call(tool: Listed, args: Args, signal: AbortSignal, reconnected = false): Promise<ActionResult> {
    let client: Client;
    try {
      client = await this.#patiently(() => this.#connect(signal), isBusy, signal);
    } catch (error) {
      if (error instanceof ToolBlocked) throw error;
      return { ok: false, text: this.#cannotStart(error) };
    }
    try {
      return await this.#patiently(() => this.#send(client, tool, args, signal), isRenewalFailure, signal);
    } catch (error) {
      if (error instanceof ToolBlocked) throw error;
      if (error instanceof RenewalFailed) throw new ToolBlocked(this.#cannotStart(error));
      if (error instanceof ProtocolError && REFUSALS.includes(error.code)) return { ok: false, text: error.message };
      if (this.#stdio && this.#client !== client)
        throw new ToolProcessDied(`the server ${this.name} died. ${this.#stderrTail()}`);
      // A server that is slow or busy still knows the session, and what the model has done in it.
      const status = statusOf(error);
      const sessionHolds = status ? GATEWAY_FAILURES.includes(status) : error instanceof SdkError;
      if (sessionHolds || error instanceof ProtocolError) throw error;
      await this.close();
      // A restarted server does not know the session, and rejects the request unread.
      if (![400, 403, 404, 429].includes(status)) throw error;
      return reconnected ? { ok: false, text: messageOf(error) } : this.call(tool, args, signal, true);
    }
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.close();
  }

  async #send(client: Client, { name, inputSchema }: Listed, args: Args, signal: AbortSignal): Promise<ActionResult> {
    const timeout = durationMs(this.config.timeout);
    const result = await client.callTool(
      { name, arguments: args },
      {
        // The input schema says which arguments go in headers too. The output schema is left out, because the SDK would
        // throw after the fact for a result that does not fit it.
        toolDefinition: { name, inputSchema: inputSchema as Tool["inputSchema"] },
        signal,
        timeout,
        // A server reports progress only to a caller that listens.
        onprogress: () => {},
        resetTimeoutOnProgress: true,
        maxTotalTimeout: Math.max(timeout, LONGEST_CALL_MS),
      },
    );
    return answerOf(result);
  }

  async #patiently<T>(attempt: () => Promise<T>, mayPass: (error: unknown) => boolean, signal?: AbortSignal) {
    for (const waitMs of RETRY_WAITS_MS) {
      try {
        return await attempt();
      } catch (error) {
        if (!mayPass(error)) throw error;
        await sleep(waitMs, undefined, { signal });
      }
    }
    return attempt();
  }

  /** Connects only once at a time, because parallel items share the connection and must not each start the server. */
  async #connect(signal: AbortSignal | undefined): Promise<Client> {
    if (this.#client) return this.#client;
    this.#connecting ??= this.#start(signal).finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async #start(signal: AbortSignal | undefined): Promise<Client> {
    const { command, cwd = ".", env, url = "" } = this.config;
    const newTransport = () => {
      this.#stdio = command && new ProcessGroupStdio(command, { cwd, env: childEnv(this.env, env) });
      return this.#stdio ?? httpTransport({ ...this.config, name: this.name, url }, this.env);
    };
    const client = await connectClient(newTransport, signal).catch((error) => {
      // The SDK wraps what `fetch` throws while it asks a server for its protocol.
      const cause = rootCause(error);
      throw cause instanceof ToolBlocked || cause instanceof RenewalFailed ? cause : error;
    });
    client.onclose = () => {
      if (this.#client === client) this.#client = undefined;
    };
    this.#client = client;
    return client;
  }

  #stderrTail(): string {
    return oneLine(this.#stdio?.stderrTail ?? "", 1000);
  }

  #cannotStart(error: unknown): string {
    return `The MCP server ${this.name} cannot be reached: ${messageOf(rootCause(error))}. ${this.#stderrTail()}`.trim();
  }
}
