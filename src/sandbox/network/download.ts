import { MIMEType } from "node:util";
import { Agent, type Dispatcher, fetch, ProxyAgent, type Response } from "undici";
import type { Env } from "../../base/environment.js";
import { messageOf } from "../../base/errors.js";
import { timeLimit } from "../../base/signals.js";
import { formatBytes } from "../../base/text.js";
import { canonicalHost } from "../../job/hosts.js";
import { admit, RefusedHost } from "./admission.js";

/** The limit on the size of a download, after any decompression. */
const MAX_BYTES = 20 * 1024 * 1024;
const TIME_LIMIT_MS = 60_000;
const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = { "user-agent": "longhaul", accept: "text/markdown, text/html;q=0.9, */*;q=0.8" };

export interface Download {
  /** Where the redirects ended. */
  url: string;
  status: number;
  type: string;
  /** A character encoding that `TextDecoder` supports. */
  charset: string;
  bytes: Buffer;
}

/** GETs an address. Each redirect must be allowed in its own right, or `RefusedHost` is thrown. */
export async function download(address: string, network: boolean | string[], env: Env, stop: AbortSignal) {
  const timeout = timeLimit(TIME_LIMIT_MS);
  const signal = AbortSignal.any([stop, timeout]);
  let url = webAddress(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    let dispatcher: Dispatcher | undefined;
    try {
      dispatcher = await dispatcherFor(url, network, env);
      const response = await fetch(url, { dispatcher, signal, headers: HEADERS, redirect: "manual" });
      const location = REDIRECTS.includes(response.status) && response.headers.get("location");
      if (!location) return await read(url, response);
      url = webAddress(location, url);
    } catch (error) {
      if (error instanceof RefusedHost || stop.aborted) throw error;
      const cause = timeout.aborted
        ? `it took over ${TIME_LIMIT_MS / 1000} seconds`
        : messageOf(Object(error).cause ?? error);
      throw new Error(`${url.href} could not be fetched: ${cause}`);
    } finally {
      await dispatcher?.destroy();
    }
  }
  throw new Error(`${address} redirects more than ${MAX_REDIRECTS} times.`);
}

function webAddress(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error(`${text} is not a web address. It must start with https:// or http://.`);
}

async function dispatcherFor(url: URL, network: boolean | string[], env: Env): Promise<Dispatcher> {
  const secure = url.protocol === "https:";
  const target = { host: canonicalHost(url.hostname), port: Number(url.port) || (secure ? 443 : 80) };
  const { upstream, lookup } = await admit(network, target, secure, env);
  return upstream ? new ProxyAgent(upstream) : new Agent({ connect: { lookup } });
}

async function read(url: URL, response: Response): Promise<Download> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_BYTES)
      throw new Error(`it is larger than ${formatBytes(MAX_BYTES)}. Save it with curl in the shell.`);
    chunks.push(chunk);
  }
  return { url: url.href, status: response.status, bytes: Buffer.concat(chunks), ...typeOf(response) };
}

function typeOf({ headers }: Response): Pick<Download, "type" | "charset"> {
  const type = headers.get("content-type") ?? "";
  try {
    return { type, charset: new TextDecoder(new MIMEType(type).params.get("charset") ?? "utf-8").encoding };
  } catch {
    return { type, charset: "utf-8" };
  }
}
