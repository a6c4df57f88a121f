import { once } from "node:events";
import { request } from "node:http";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK, type Setup } from "./protocol.mjs";

/* Programs reach a proxy by TCP, and the sandbox's only way out is a Unix socket. The relay joins the two. */

/** Starts the relay. Returns a function that gives the environment variables that make programs use it. */
export async function startRelay({ socket, loopback }: NonNullable<Setup["proxy"]>) {
  for (const { host, port } of loopback) if (port) await forwardPort(socket, host, port);
  const port = await listen("127.0.0.1", 0, (client) => client.once("data", (head) => route(socket, client, head)));
  const address = `http://127.0.0.1:${port}`;
  // If loopback can also mean the owner's machine, the relay must see those requests too.
  const direct = loopback.length > 0 ? "" : "localhost,127.0.0.1,::1";
  const variables = Object.entries({ http_proxy: address, https_proxy: address, no_proxy: direct });
  // Java, Yarn and Node's `fetch` do not read the usual proxy variables by default.
  const forJava = [
    ...["http", "https"].map((scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${port}`),
    "-Daether.connector.http.useSystemProperties=true",
  ].join(" ");
  return (env: Record<string, string>) => ({
    ...Object.fromEntries([...variables, ...variables.map(([name, value]) => [name.toUpperCase(), value])]),
    ...{ YARN_HTTP_PROXY: address, YARN_HTTPS_PROXY: address, NODE_USE_ENV_PROXY: "1" },
    ...Object.fromEntries(["MAVEN_OPTS", "GRADLE_OPTS"].map((name) => [name, `${env[name] ?? ""} ${forJava}`])),
  });
}

/** Forwards a free TCP port to a Unix socket, and returns the port. */
export const forwardSocket = (socket: string): Promise<number> =>
  listen("127.0.0.1", 0, (client) => join(client.setNoDelay(), connect(socket)));

/** Makes an allowed port of the owner's loopback appear on the sandbox's own, for programs that know of no proxy. */
async function forwardPort(socketPath: string, host: string, port: number): Promise<void> {
  const tunnel = (client: Socket) =>
    request({ socketPath, method: "CONNECT", path: `${host}:${port}` })
      .on("connect", ({ statusCode }, server, head) => {
        if (statusCode !== 200) return void [client.destroy(), server.destroy()];
        client.write(head);
        join(client, server);
      })
      .on("error", () => client.destroy())
      .end();
  // Listening fails for a duplicate address or a privileged port. The target is still reachable through the proxy.
  await listen(addressOf(host), port, tunnel).catch(() => {});
}

/** Sends a loopback request to the sandbox's own server if one is listening, and any other request to the proxy. */
function route(socketPath: string, client: Socket, head: Buffer): void {
  client.pause();
  const goOut = () => join(client, connect(socketPath), head);
  const text = head.toString("latin1");
  const [, method, host = "", port = "80"] = /^(\w+) (?:http:\/\/)?(\[::1\]|[^\s:/]+)(?::(\d+))?/.exec(text) ?? [];
  if (!LOOPBACK.includes(host) || Number(port) > 65_535) {
    goOut();
    return;
  }

  const own = connect({ host: host.replace(/[[\]]/g, ""), port: Number(port) }).once("error", goOut);
  own.once("connect", () => {
    own.off("error", goOut);
    if (method === "CONNECT") client.write("HTTP/1.1 200 OK\r\n\r\n");
    // The server expects a bare path. Keep-alive is turned off, as a second request could be for another host.
    const direct = text.replace(/ http:\/\/[^/ ]+/, " ").replace("\r\n", "\r\nConnection: close\r\n");
    join(client, own, method === "CONNECT" ? undefined : Buffer.from(direct, "latin1"));
  });
}

const addressOf = (host: string) => (host.endsWith("localhost") ? "127.0.0.1" : host.replace(/[[\]]/g, ""));

async function listen(address: string, port: number, serve: (client: Socket) => void): Promise<number> {
  const server = createServer({ allowHalfOpen: true }, (client) => serve(client.on("error", () => {})));
  await once(server.listen(port, address), "listening");
  return (server.address() as AddressInfo).port;
}

function join(client: Socket, server: Socket, head?: Buffer): void {
  if (head) server.write(head);
  server.on("error", () => client.destroy());
  client.on("close", () => server.destroy());
  client.pipe(server).pipe(client);
}
