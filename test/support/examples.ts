import { expect } from "vitest";
import { call } from "./calls.js";
import { world } from "./world.js";

/** A world whose folder holds an example, as `init` writes it. */
export async function example(name, script) {
  const w = await world(script);
  expect((await w.cli(["init", "--template", name, "."])).exitCode).toBe(0);
  return w;
}

export const OWED = { acme: 7500, globex: 2480, initech: 900, umbrella: 18_000 };
export const draft = (customer, cents) => call("billing__save_draft", { customer, month: "2026-11", cents });
export const send = (customer, cents) => call("billing__send_invoice", { customer, month: "2026-11", cents });
