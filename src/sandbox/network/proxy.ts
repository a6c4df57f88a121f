import { once } from "node:events";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type PrepareRequestFunctionOpts, RequestError, Server } from "proxy-chain";
import type { Env } from "../../base/environment.js";
import { messageOf } from "../../base/errors.js";
import { canonicalHost } from "../../job/hosts.js";
import { LOOPBACK } from "../supervisor/protocol.mjs";
import { admit, RefusedHost } from "./admission.js";

/** Only this many refusals are reported, as a program may try a thousand hosts. */
const MAX_REFUSALS = 5;

/** A sandbox's way out: an HTTP proxy on a Unix socket, which lets through only the allowed hosts. */
export class HostProxy {
  readonly #server = new Server({ prepareRequestFunction: (request) => this.#prepare(request) });
  readonly #refusals = new Set<string>();

  private constructor(
    readonly socket: string,
    private readonly hosts: true | string[],
    private readonly env: Env,
  ) {}

  static async open(hosts: true | string[], env: Env): Promise<HostProxy> {
    // A socket's path may have only about 100 bytes, which rules out Longhaul's own folder.
    const folder = await realpath(await mkdtemp(join(tmpdir(), "longhaul-")));
    const proxy = new HostProxy(join(folder, "proxy"), hosts, env);
    const { server } = proxy.#server;
    // The library drops a connection without an address, and those on a Unix socket have none.
    server.prependListener("connection", (client: Socket) =>
      Object.defineProperty(client, "remoteAddress", { value: "sandbox" }),
    );
    await once(server.listen(proxy.socket), "listening");
    return proxy;
  }

  /** What has been refused since the last call, and how the owner can allow it. */
  takeRefusals(): string[] {
    const refusals = [...this.#refusals];
    this.#refusals.clear();
    return refusals;
  }

  /** Removes the socket's path, which a crash would leave behind. A sandbox that has mounted it can still connect. */
  unlink(): Promise<void> {
    return rm(dirname(this.socket), { recursive: true, force: true });
  }

  async close(): Promise<void> {
    await this.#server.close(true);
    await this.unlink();
  }

  async #prepare({ hostname, port, isHttp, request }: PrepareRequestFunctionOpts) {
    const host = canonicalHost(hostname);
    try {
      const { upstream, lookup } = await admit(this.hosts, { host, port }, !isHttp, this.env);
      return { upstreamProxyUrl: upstream, dnsLookup: lookup as never };
    } catch (error) {
      if (!(error instanceof RefusedHost)) throw new RequestError(messageOf(error), 502);
      const isLoopback = LOOPBACK.includes(host);
      const refusal = `${isLoopback ? "Nothing in the sandbox listens there, and " : ""}${error.message}`;
      if (this.#refusals.size < MAX_REFUSALS) this.#refusals.add(refusal);
      // Drop the connection, as a script that waits for its own server would mistake any response for that server's.
      if (isLoopback) request.socket.destroy();
      throw new RequestError(`${refusal}\n`, 403);
    }
  }
}
