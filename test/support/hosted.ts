import { expect, onTestFinished } from "vitest";
import { standIn } from "./providers/index.js";
import { world } from "./world.js";

export { PROTOCOLS } from "./providers/index.js";

/** A provider's stand-in. The test fails if it was sent a request that the provider would not take. */
export async function provider(protocol, script, options) {
  const server = await standIn(protocol, script, options);
  onTestFinished(async () => {
    await server.close();
    expect(server.refused).toEqual([]);
  });
  return server;
}

/** A world whose model is behind that stand-in. */
export async function hosted(protocol, script, { files, env, ...options } = {}) {
  const server = await provider(protocol, script, options);
  const w = await world({}, files, { OPENAI_BASE_URL: undefined, ...server.env, ...env });
  return { ...w, server, asked: (role) => server.requests.filter((request) => request.role === role) };
}
