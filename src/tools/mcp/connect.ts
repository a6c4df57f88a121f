import { Client, ProtocolError, SdkHttpError, type Transport } from "@modelcontextprotocol/client";

/** `npx` may have to fetch a server first. */
const START_LIMIT_MS = 120_000;

/** The HTTP status behind an error of the SDK, or 0. */
export const statusOf = (error: unknown): number => (error instanceof SdkHttpError ? error.status : 0);

/**
 * Connects by the `initialize` handshake or, if the server refuses that, by the 2026-07-28 protocol, which has no
 * handshake. The handshake is tried first, because some older servers exit or hang on any other first request.
 */
export async function connectClient(newTransport: () => Transport, signal: AbortSignal | undefined): Promise<Client> {
  try {
    return await connectBy("legacy", newTransport(), signal);
  } catch (error) {
    if (!(error instanceof ProtocolError || [400, 404].includes(statusOf(error)))) throw error;
    return connectBy("auto", newTransport(), signal);
  }
}

async function connectBy(mode: "legacy" | "auto", transport: Transport, signal: AbortSignal | undefined) {
  signal?.throwIfAborted();
  const client = new Client({ name: "longhaul", version: "1" }, { versionNegotiation: { mode } });
  // Some steps of the SDK's `connect` heed no signal and no time limit. Closing the transport ends each of them.
  const hangUp = () => void transport.close();
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    hangUp();
  }, START_LIMIT_MS);
  signal?.addEventListener("abort", hangUp);
  try {
    await client.connect(transport, { timeout: START_LIMIT_MS });
    return client;
  } catch (error) {
    await transport.close();
    throw timedOut ? new Error("it did not answer in two minutes") : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", hangUp);
  }
}
