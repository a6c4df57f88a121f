import { type Attributes, context, metrics, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { Stop } from "../base/errors.js";
import type { Usage } from "../models/chat.js";
import type { Model, Role } from "../models/resolve.js";

/*
 * Spans and metrics that follow OpenTelemetry's GenAI conventions. They cost nothing unless the process has an SDK.
 * They carry only names and numbers, and no prompt, argument, command, output or error text, so they leak no secret.
 */

const PROVIDER_NAMES: Record<Model["provider"], string> = {
  openai: "openai",
  "openai-compatible": "openai",
  anthropic: "anthropic",
  google: "gcp.gemini",
  ollama: "ollama",
};

const SCOPE = "longhaul";
const agent = (name: string) => ({ "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name });
const meter = () => metrics.getMeter(SCOPE);

/** One run's spans: the run holds milestones, a milestone holds steps and checks, and a step holds its calls. */
export class Telemetry {
  #parent: string | undefined;
  #run: Span | undefined;
  #milestone: { id: string; span: Span } | undefined;
  #step: Span | undefined;
  #delegate: Span | undefined;
  #unwatch = () => {};

  /** @param secondsSinceProgress Called only when metrics are collected. */
  constructor(
    private readonly thread: string,
    private readonly secondsSinceProgress: () => Promise<number>,
  ) {}

  /** Continues the trace of an earlier attempt at the same run. @param position The `position` of that attempt. */
  continueTrace(position: string): void {
    this.#parent = position;
  }

  /** This run's first span, as "trace-span". Undefined if nothing is being recorded. */
  get position(): string | undefined {
    const { traceId, spanId } = this.#root.spanContext();
    return this.#root.isRecording() ? `${traceId}-${spanId}` : undefined;
  }

  /**
   * Called before each node. A step runs from the executor's call to the last of its tools.
   * @param id The milestone at work.
   */
  enter(node: string, status: string, id: string | undefined): void {
    if (node !== "delegate") {
      this.#delegate?.end();
      this.#delegate = undefined;
    }
    if (node !== "tools" && node !== "delegate") {
      this.#step?.end();
      this.#step = undefined;
    }
    if (id !== this.#milestone?.id) {
      this.#milestone?.span.end();
      this.#milestone = undefined;
      if (id !== undefined) this.#milestone = { id, span: this.#start("milestone", { "longhaul.milestone.id": id }) };
    }
    if (node === "executor" || node === "tools") this.#step ??= this.#start("step", {});
    if (node === "delegate") this.#delegate ??= this.#start("invoke_agent delegate", agent("delegate"));
    this.#root.setAttribute("longhaul.status", status);
  }

  /** Traces a model call, and records the usage in its result if there is any. */
  async modelCall<T extends { kind: string; usage?: Usage }>(
    role: Role,
    model: Model,
    currency: string,
    call: () => Promise<T>,
  ) {
    const operation = role === "embeddings" ? role : "chat";
    const attributes = {
      "gen_ai.operation.name": operation,
      "gen_ai.provider.name": model.instance?.getName() ?? PROVIDER_NAMES[model.provider],
      "gen_ai.request.model": model.name,
      "longhaul.role": role,
    };
    const span = this.#start(`${operation} ${model.name}`, attributes, SpanKind.CLIENT);
    return runInSpan(span, call, ({ kind, usage }) => {
      if (usage) {
        span.setAttributes({ "gen_ai.usage.input_tokens": usage.input, "gen_ai.usage.output_tokens": usage.output });
        const tokens = meter().createHistogram("gen_ai.client.token.usage", { unit: "{token}" });
        for (const type of ["input", "output"] as const)
          tokens.record(usage[type], { ...attributes, "gen_ai.token.type": type });
        const spend = meter().createCounter("longhaul.spend");
        if (model.price) spend.add(model.price(usage), { ...attributes, "longhaul.currency": currency });
      }
      return kind === "answer" || kind === "vectors" ? undefined : kind;
    });
  }

  tool<T extends { ok: boolean }>(name: string, call: () => Promise<T>): Promise<T> {
    const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
    return runInSpan(this.#start(`execute_tool ${name}`, attributes), call, ({ ok }) =>
      ok ? undefined : "tool_error",
    );
  }

  check<T extends { pass: boolean }>(kind: string, call: () => Promise<T>): Promise<T> {
    const span = this.#start("check", { "longhaul.check.kind": kind });
    return runInSpan(span, call, ({ pass }) => void span.setAttribute("longhaul.check.passed", pass));
  }

  close(): void {
    this.#unwatch();
    for (const span of [this.#delegate, this.#step, this.#milestone?.span, this.#run]) span?.end();
  }

  get #root(): Span {
    if (this.#run) return this.#run;
    const [traceId, spanId] = this.#parent?.split("-") ?? [];
    const within =
      traceId && spanId ? trace.setSpanContext(context.active(), { traceId, spanId, traceFlags: 1 }) : undefined;
    const thread = { "gen_ai.conversation.id": this.thread };
    const attributes = { ...agent(SCOPE), ...thread };
    this.#run = trace.getTracer(SCOPE).startSpan(`invoke_agent ${SCOPE}`, { attributes }, within);

    const gauge = meter().createObservableGauge("longhaul.time_since_progress", { unit: "s" });
    const observe: Parameters<typeof gauge.addCallback>[0] = async (result) =>
      result.observe(await this.secondsSinceProgress(), thread);
    gauge.addCallback(observe);
    this.#unwatch = () => gauge.removeCallback(observe);
    return this.#run;
  }

  #start(name: string, attributes: Attributes, kind = SpanKind.INTERNAL): Span {
    const parent = this.#delegate ?? this.#step ?? this.#milestone?.span ?? this.#root;
    return trace.getTracer(SCOPE).startSpan(name, { attributes, kind }, trace.setSpan(context.active(), parent));
  }
}

/** @param errorTypeOf Names the kind of error, if the result is one. */
async function runInSpan<T>(
  span: Span,
  call: () => Promise<T>,
  errorTypeOf: (result: T) => string | undefined,
): Promise<T> {
  let fault: string | undefined;
  try {
    const result = await call();
    fault = errorTypeOf(result);
    return result;
  } catch (error) {
    fault = error instanceof Stop ? error.status : "exception";
    throw error;
  } finally {
    if (fault) span.setAttribute("error.type", fault).setStatus({ code: SpanStatusCode.ERROR });
    span.end();
  }
}
