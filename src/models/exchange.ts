import { ReadableStream } from "node:stream/web";
import { request } from "undici";
import { codeOf, messageOf } from "../base/errors.js";
import { oneLine, parseJson, withoutLoneSurrogates } from "../base/text.js";
import { formatDuration } from "../job/units.js";
import { type CallFailure, type CallOptions, NO_USAGE } from "./chat.js";
import { dispatcherFor } from "./connections.js";
import { classify } from "./failures.js";
import type { Model } from "./resolve.js";
import type { Body } from "./wire.js";
import { errorIn, eventsIn } from "./wire.js";

/**
 * How long to wait for the first byte, as a model may think, or a laptop may read a prompt, for a long time. Keep-alive
 * pings do not extend the limit.
 */
export const DEFAULT_STALL_MS = 20 * 60_000;
/** How long to wait for the rest of a stream after a safety stop. */
const EXPLANATION_WAIT_MS = 2000;
const KEEP_ALIVE = /^(:.*|event: ?(ping|keepalive)|data: ?\{"type": ?"(ping|keepalive)".*)$/gm;
export const NEVER_SENT = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT|CERT|SSL|TLS|PRX|UND_ERR_ABORTED/;

export interface Translation {
  /** Adds to a request what LangChain has no field for. */
  amend?(body: Body): Body;
  /** Converts a reply that came as plain JSON into the events of a stream. */
  asEvents?(body: Body): Body[];
}

/**
 * One request to a model and its reply. A LangChain package is handed `fetch`, which shows Longhaul what the package
 * would hide: the status, the headers, an error's own words, and a stream that has stalled.
 */
export class Exchange {
  headers: Headers | undefined;
  #failure: CallFailure | undefined;
  readonly #received: Buffer[] = [];
  readonly #ended = new AbortController();
  #silenceTimer: NodeJS.Timeout | undefined;
  #progressTimer: NodeJS.Timeout | undefined;
  #sent = false;
  #chunks: AsyncGenerator<Buffer> | undefined;
  #requestId: string | null = null;

  constructor(
    private readonly model: Model,
    private readonly options: Pick<CallOptions, "signal" | "onProgress">,
  ) {}

  /** The `fetch` to give a package. It follows no redirect, so that a key goes only to the configured address. */
  fetch(translation: Translation = {}): typeof fetch {
    return async (input, init) => {
      const [address, headers, body] =
        input instanceof Request
          ? [input.url, input.headers, await input.text()]
          : [String(input), init?.headers, String(init?.body)];
      try {
        return await this.#send(new URL(address), new Headers(headers), body, translation);
      } catch (error) {
        this.#recordNetworkError(error);
        throw error;
      }
    };
  }

  /** What has arrived, as the provider sent it: the events of a stream, or one whole reply. */
  get events(): Body[] {
    return eventsIn(this.#text);
  }

  /** Why there is no finished reply. @param thrown The error that the LangChain package threw, if any. */
  failure(thrown?: unknown): CallFailure {
    if (!this.#sent && !this.#failure) {
      return { kind: "refused", cause: "setting", message: messageOf(thrown), usage: NO_USAGE };
    }
    const { events } = this;
    const reported = events.map(errorIn).find(Boolean);
    if (this.#failure && !(reported && this.headers)) return this.#failure;
    if (reported) return classify(undefined, reported);
    if (events.length === 0) {
      return { kind: "transient", message: `the reply is not a model's: ${oneLine(this.#text, 200) || "it is empty"}` };
    }
    return { kind: "transient", message: "the reply ended before it was finished" };
  }

  /**
   * The safety stop that the provider sent, if any. It outranks whatever else the reply holds. A package stops reading
   * at a stream's first error, and the explanation may be in a later event, so the rest of the stream is read here.
   */
  async safetyStop(): Promise<CallFailure | undefined> {
    if (this.#safetyStops().length === 0) return undefined;
    const timer = setTimeout(this.#hangUp, EXPLANATION_WAIT_MS);
    for await (const _recorded of this.#chunks ?? []);
    clearTimeout(timer);
    const fullest = this.#safetyStops().reduce((a, b) => (b.message.length > a.message.length ? b : a));
    return this.#requestId ? { ...fullest, message: `${fullest.message} (request ${this.#requestId})` } : fullest;
  }

  #safetyStops(): CallFailure[] {
    const inStream = this.events.flatMap((event) => errorIn(event) ?? []).map((error) => classify(undefined, error));
    return [this.#failure, ...inStream].filter((failure): failure is CallFailure => failure?.kind === "safety_stop");
  }

  close(): void {
    clearTimeout(this.#silenceTimer);
    clearTimeout(this.#progressTimer);
    this.options.signal.removeEventListener("abort", this.#hangUp);
    this.#hangUp();
  }

  readonly #hangUp = () => this.#ended.abort("ended");

  get #text(): string {
    return new TextDecoder().decode(Buffer.concat(this.#received));
  }

  async #send(url: URL, headers: Headers, json: string, { amend, asEvents }: Translation): Promise<Response> {
    const { model, options } = this;
    options.signal.throwIfAborted();
    options.signal.addEventListener("abort", this.#hangUp);
    for (const [name, value] of new URLSearchParams(model.query)) url.searchParams.set(name, value);
    const body = withoutLoneSurrogates(amend ? JSON.stringify(amend(JSON.parse(json))) : json);
    const dispatcher = dispatcherFor(url, model.env);

    this.#sent = true;
    this.#progressTimer = this.#giveUpAfter(model.stallMs ?? DEFAULT_STALL_MS);
    const response = await request(url, { method: "POST", headers, body, dispatcher, signal: this.#ended.signal });
    const replyHeaders = new Headers(response.headers as Record<string, string>);
    this.#requestId = replyHeaders.get("x-request-id");
    if (response.statusCode >= 300) {
      const text = await response.body.text().catch(() => "");
      const [error = text] = [parseJson(text)].flat();
      this.#failure = classify(response.statusCode, Object(error).error ?? error, replyHeaders);
      throw new Error(this.#failure.message);
    }
    this.headers = replyHeaders;
    this.#chunks = this.#watch(response.body);
    const chunks = leftOpen(this.#chunks);
    return new Response(streamOf(asEvents ? asEventStream(chunks, asEvents) : chunks));
  }

  async *#watch(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let bytes = 0;
    try {
      for await (const chunk of chunks) {
        this.#received.push(chunk);
        this.#silenceTimer?.refresh();
        if (chunk.toString("latin1").replace(KEEP_ALIVE, "").trim()) {
          this.#silenceTimer ??= this.#giveUpAfter(this.model.silenceMs);
          this.#progressTimer?.refresh();
          bytes += chunk.length;
          this.options.onProgress?.(bytes);
        }
        yield chunk;
      }
    } catch (error) {
      // The package sees only the end of the stream, and so reports no finish reason.
      this.#recordNetworkError(error);
    }
  }

  #giveUpAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => {
      this.#failure ??= { kind: "transient", message: `the reply stalled: nothing came for ${formatDuration(ms)}` };
      this.#hangUp();
    }, ms);
  }

  #recordNetworkError(error: unknown): void {
    const broken = { kind: "transient" as const, message: messageOf(error) };
    if (this.headers) this.#failure ??= broken;
    else if (NEVER_SENT.test(codeOf(error) ?? ""))
      this.#failure ??= { ...broken, network: "unreachable", usage: NO_USAGE };
    else if (this.#sent) this.#failure ??= { ...broken, network: "dropped" };
  }
}

/** Wraps the chunks so that a reader that stops early does not close the stream. */
const leftOpen = (chunks: AsyncIterator<Buffer>): AsyncIterable<Buffer> => ({
  [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }),
});

const streamOf = (chunks: AsyncIterable<Buffer>) => ReadableStream.from(chunks) as globalThis.ReadableStream;

/** Passes server-sent events on, and converts a plain JSON reply into events. Servers mislabel both content types. */
async function* asEventStream(chunks: AsyncIterable<Buffer>, asEvents: (body: Body) => Body[]) {
  const held: Buffer[] = [];
  let isJson: boolean | undefined;
  for await (const chunk of chunks) {
    const first = isJson === undefined ? chunk.toString().trim()[0] : undefined;
    if (first) isJson = first === "{" || first === "[";
    if (isJson) held.push(chunk);
    else yield chunk;
  }
  const bodies = [parseJson(new TextDecoder().decode(Buffer.concat(held))) ?? []].flat() as Body[];
  const events = bodies.flatMap((body) => (body.error && !body.output ? body : asEvents(body)));
  const lines = events.map(
    (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
  );
  // The empty line ends a last event that the server left open.
  yield Buffer.from(`\n\n${lines.join("")}`);
}
