import { EventEmitter, once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import {
  type ClientConnection,
  client,
  type NewSessionResponse,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../base/errors.js";
import { timeLimit } from "../../base/signals.js";
import { oneLine, parseJson } from "../../base/text.js";
import type { AgentConfig } from "../../job/agent.js";
import { formatDuration } from "../../job/units.js";
import type { Asked } from "../../model-calls/gateway/gateway.js";
import { openGateway } from "../../model-calls/gateway/gateway.js";
import { Meter } from "../../model-calls/gateway/meter.js";
import { spokenBy } from "../../model-calls/gateway/protocols.js";
import { commandOf, presetOf, variablesFor } from "../../models/agents.js";
import type { Model } from "../../models/resolve.js";
import type { RunContext } from "../../run/context.js";
import type { Command } from "../../sandbox/command.js";
import { asOnScreen } from "../../sandbox/screen.js";
import type { Session } from "../../sandbox/session.js";
import type { Signature } from "../../tools/tool.js";
import { Activity } from "./activity.js";
import { needsOfAgent } from "./needs.js";
import type { ToolRequest } from "./tool-server.js";
import { serveTools } from "./tool-server.js";

/** What an agent does next that the executor must act on. */
export type Happening =
  | { kind: "request"; asked: Asked }
  | { kind: "call"; request: ToolRequest }
  /** An agent with its own login sends no requests through the gateway, so its step ends when its tools end. */
  | { kind: "tools ended" }
  | { kind: "turn ended"; stopReason: string }
  | { kind: "failed"; problem: string; needsLogin?: boolean };

const AUTH_REQUIRED = -32000;
const START_LIMIT_MS = 120_000;
/** A few lines that are not ACP, such as a banner, are tolerated. More than this, or one followed by silence, fail. */
const MOST_RUBBISH_LINES = 20;
const SILENCE_AFTER_RUBBISH_MS = 10_000;
const SOCKETS = { gateway: "gateway", tools: "tools" };

/** A coding agent that speaks ACP in the thread's sandbox. Like the model's processes, it ends with that sandbox. */
export class AgentProcess {
  readonly activity = new Activity();
  readonly meter = new Meter();
  readonly #happenings: Happening[] = [];
  readonly #news = new EventEmitter();
  readonly #connection: ClientConnection;
  readonly #command: Command;
  #sessionId = "";
  #isInTurn = false;
  #heardAt = performance.now();
  #rubbish = { lines: 0, latest: "" };

  private constructor(
    private readonly place: Awaited<ReturnType<Session["host"]>>,
    private readonly agent: AgentConfig,
    variables: Record<string, string>,
  ) {
    const { command, stdin, stdout } = place.sandbox.spawn(commandOf(agent), variables);
    this.#command = command;
    this.#connection = client({ name: "longhaul" })
      .onNotification("session/update", ({ params }) => {
        // Ignore updates outside a turn, because loading a session replays its whole history.
        if (this.#isInTurn && this.activity.hear(params.update) && agent.login) this.tell({ kind: "tools ended" });
      })
      // Allow everything, as the sandbox limits the agent. Prefer "once": "always" is saved in the project's settings.
      .onRequest("session/request_permission", ({ params: { options } }) => {
        const allow =
          options.find(({ kind }) => kind === "allow_once") ?? options.find(({ kind }) => kind === "allow_always");
        return { outcome: allow ? { outcome: "selected", optionId: allow.optionId } : { outcome: "cancelled" } };
      })
      .connect(
        ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(Readable.from(this.#messagesIn(stdout))) as ReadableStream),
      );
  }

  /** @param home The folder for the agent's own state. */
  static async start(run: RunContext, home: string, tools: Signature[]): Promise<AgentProcess> {
    const model = run.model("executor");
    const agent = model.agent as NonNullable<Model["agent"]>;
    // A socket's path may have only about 100 bytes, which rules out Longhaul's own folder.
    const sockets = await realpath(await mkdtemp(join(tmpdir(), "longhaul-")));
    let started: AgentProcess | undefined;
    const closeTools = await serveTools(join(sockets, SOCKETS.tools), tools, (request) =>
      started?.tell({ kind: "call", request }),
    );
    const redactor = () => {
      run.secrets.expire();
      return run.redact;
    };
    const onRequest = (asked: Asked) => started?.tell({ kind: "request", asked });
    const gateway = agent.login
      ? undefined
      : await openGateway({ socket: join(sockets, SOCKETS.gateway), model, redactor, onRequest });
    const close = () => {
      closeTools();
      gateway?.close();
      rmSync(sockets, { recursive: true, force: true });
    };
    try {
      const guest = { ...needsOfAgent(run, agent, model), home, sockets, forward: gateway && SOCKETS.gateway };
      const place = await run.checkout.shell.session.host(guest);
      void place.sandbox.closed.then(close);
      const url = `http://127.0.0.1:${place.sandbox.port}${spokenBy(model) === "openai" ? "/v1" : ""}`;
      const access = gateway && {
        url,
        key: gateway.key,
        provider: model.provider,
        home: place.home,
        model: agent.choosesModel ? undefined : model.name,
      };
      started = new AgentProcess(
        place,
        agent,
        access ? variablesFor(agent, access) : (presetOf(agent)?.login.variables ?? {}),
      );
      return started;
    } catch (error) {
      close();
      throw error;
    }
  }

  /** False once Longhaul has ended the agent. It stays true after a crash, so that the crash is still reported. */
  get isWanted(): boolean {
    return this.place.sandbox.isOpen;
  }

  get ended(): Promise<unknown> {
    return this.place.sandbox.closed;
  }

  /** Loads the earlier session if the agent can do so, and otherwise starts a new session. */
  async open(earlier: string | undefined, signal: AbortSignal) {
    const { agent } = this.#connection;
    const { cwd, bridge, sockets } = this.place;
    const tools = {
      name: "longhaul",
      command: process.execPath,
      args: [bridge, join(sockets, SOCKETS.tools)],
      env: [],
    };
    const session = { cwd, mcpServers: [tools] };
    const handshake = async () => {
      const { agentCapabilities, authMethods } = await agent.request("initialize", {
        protocolVersion: PROTOCOL_VERSION,
        clientCapabilities: {},
      });
      const methodId = this.agent.login ? undefined : presetOf(this.agent)?.authenticate;
      if (methodId && authMethods?.some(({ id }) => id === methodId)) await agent.request("authenticate", { methodId });
      const canLoad = earlier && agentCapabilities?.loadSession;
      const loaded =
        canLoad && (await agent.request("session/load", { ...session, sessionId: earlier }).catch(() => undefined));
      const { sessionId, modes } = loaded
        ? { ...loaded, sessionId: earlier }
        : await agent.request<NewSessionResponse>("session/new", session);
      const modeId = presetOf(this.agent)?.mode;
      if (modeId && modes?.availableModes.some(({ id }) => id === modeId))
        await agent.request("session/set_mode", { sessionId, modeId });
      this.#sessionId = sessionId;
      return { sessionId, isLoaded: Boolean(loaded) };
    };
    const limit = AbortSignal.any([signal, timeLimit(START_LIMIT_MS)]);
    const giveUp = () => this.#connection.close(new Error("it did not answer within two minutes"));
    limit.addEventListener("abort", giveUp);
    return handshake().finally(() => limit.removeEventListener("abort", giveUp));
  }

  /** Starts the agent's turn. Each process has only one turn. */
  prompt(text: string): void {
    this.#isInTurn = true;
    this.#heardAt = performance.now();
    void this.#connection.agent
      .request("session/prompt", { sessionId: this.#sessionId, prompt: [{ type: "text", text }] })
      .then(
        ({ stopReason }): Happening => ({ kind: "turn ended", stopReason }),
        (error) => this.failureOf(error),
      )
      .then((happening) => this.tell(happening));
  }

  tell(happening: Happening): void {
    this.#happenings.push(happening);
    this.#news.emit("news");
  }

  /** Returns the next thing that the agent does, or undefined if it does nothing within `waitMs`. */
  async next(waitMs: number, signal: AbortSignal): Promise<Happening | undefined> {
    if (this.#happenings.length === 0)
      await once(this.#news, "news", { signal: AbortSignal.any([signal, timeLimit(waitMs)]) }).catch(() => {});
    signal.throwIfAborted();
    if (this.#happenings.length > 0 || this.meter.isBusy) this.#heardAt = performance.now();
    return this.#happenings.shift();
  }

  /** Returns a failure if the agent has been silent for too long. */
  silenceBeyond(limitMs: number): Happening | undefined {
    const { latest } = this.#rubbish;
    if (performance.now() - this.#heardAt < (latest ? Math.min(limitMs, SILENCE_AFTER_RUBBISH_MS) : limitMs))
      return undefined;
    return {
      kind: "failed",
      problem: latest ? wroteRubbish(latest) : `it hung: nothing came from it for ${formatDuration(limitMs)}`,
    };
  }

  async failureOf(error: unknown): Promise<Happening & { kind: "failed" }> {
    if (error instanceof RequestError) {
      const detail = error.data === undefined ? "" : ` ${JSON.stringify(error.data)}`;
      return {
        kind: "failed",
        problem: `it reported an error: ${error.message}${detail}`,
        needsLogin: error.code === AUTH_REQUIRED,
      };
    }
    const command = this.#command;
    await command.until(() => command.exitCode !== undefined, timeLimit(200));
    const how = command.exitCode === undefined ? messageOf(error) : `it exited with code ${command.exitCode}`;
    const said = [...this.place.sandbox.takeNotices(), asOnScreen(command.takeOutput(0)).trim().slice(-600)];
    return { kind: "failed", problem: [how, ...said].filter(Boolean).join(". ") };
  }

  async *#messagesIn(stdout: Readable): AsyncGenerator<Buffer> {
    for await (const line of createInterface({ input: stdout, crlfDelay: Number.POSITIVE_INFINITY })) {
      if (!line.trim()) continue;
      this.#heardAt = performance.now();
      const isMessage = Object(parseJson(line)).jsonrpc === "2.0";
      this.#rubbish = { lines: this.#rubbish.lines + Number(!isMessage), latest: isMessage ? "" : line };
      if (this.#rubbish.lines > MOST_RUBBISH_LINES) throw new Error(wroteRubbish(line));
      if (isMessage) yield Buffer.from(`${line}\n`);
    }
  }
}

const wroteRubbish = (line: string) => `it wrote output that is not ACP: ${oneLine(line, 200)}`;
