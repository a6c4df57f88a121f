import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";
import type { Env } from "../base/environment.js";
import { isThisMachine } from "./endpoint.js";

/**
 * These pools replace Node's `fetch`, which ignores proxies and gives up after five minutes. `Exchange` sets timeouts.
 */
const OPTIONS = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: 64_000_000 };

const direct = new Agent(OPTIONS);
const proxied = new Map<string, Dispatcher>();

/** The connection pool for an address, by HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function dispatcherFor(url: URL, env: Env): Dispatcher {
  const read = (name: string) => env[name.toLowerCase()] || env[name] || "";
  const proxy = { httpProxy: read("HTTP_PROXY"), httpsProxy: read("HTTPS_PROXY"), noProxy: read("NO_PROXY") };
  const servedHere = url.protocol === "http:" && isThisMachine(url.hostname);
  if (servedHere || !(proxy.httpProxy || proxy.httpsProxy)) return direct;

  const key = JSON.stringify(proxy);
  const dispatcher = proxied.get(key) ?? new EnvHttpProxyAgent({ ...OPTIONS, ...proxy });
  proxied.set(key, dispatcher);
  return dispatcher;
}
