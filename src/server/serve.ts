import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { codeOf, messageOf, UsageError } from "../base/errors.js";
import { type Longhaul, servicesOf } from "../threads/longhaul.js";
import { openQueue } from "../threads/workers/queue.js";
import { Worker } from "../threads/workers/worker.js";
import { type AccessRules, buildApp } from "./app.js";
import type { Policy } from "./policy.js";
import { mayGrant } from "./policy.js";
import { openRunStream } from "./upstream/run-stream.js";

export interface ServeOptions extends AccessRules {
  host: string;
  port: number;
  workers: number;
  policy: Policy;
}

/** Listens, and works on up to `workers` threads at once. */
export async function serve(longhaul: Longhaul, options: ServeOptions, say: (text: string) => void) {
  const { host, port, workers, policy } = options;
  const context = servicesOf(longhaul);
  const boss = await openQueue(context.db, "client", say);
  let worker: Worker | undefined;
  const app = await buildApp({ ...context, longhaul, boss, policy, nudge: () => worker?.nudge() }, options, say);
  const server = createAdaptorServer({ fetch: app.fetch }) as Server;
  const stop = async () => {
    server.close();
    // Streams stay open until their runs have been handed on. Their clients then rejoin at another server.
    await worker?.stop();
    server.closeAllConnections();
    await boss.stop();
  };
  try {
    await once(server.listen(port, host), "listening").catch((error) => {
      throw new UsageError(
        codeOf(error) === "EADDRINUSE" ? `Port ${port} is taken. Choose another with --port.` : messageOf(error),
      );
    });
    if (workers > 0)
      worker = await Worker.start(
        { ...context, mayGrant: (grant) => mayGrant(policy, grant) },
        workers,
        openRunStream,
        say,
      );
  } catch (error) {
    await stop();
    throw error;
  }
  return { port: (server.address() as AddressInfo).port, stop };
}
