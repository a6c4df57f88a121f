import { expect, test } from "vitest";
import { making, read } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";

const milestones = [making("m")];

test.for(PROTOCOLS.filter((protocol) => protocol !== "ollama"))(
  "a real overflow over %s teaches the window, and resume --model forgets it",
  async (protocol) => {
    const files = Object.fromEntries([...Array(20).keys()].map((index) => [`f${index}`, "word ".repeat(1500)]));
    const executor = ({ index }) => read(`f${index}`);
    const w = await hosted(protocol, { executor }, { window: 20_000, files });
    const models = { default: { max_output_tokens: 1000 } };
    const learned = await w.run({ milestones, models, budget: { steps: 14 } });
    // Responses does not name its window, so that is guessed from the prompt that did not fit.
    expect(learned.context.limit / 12_000).toBeCloseTo(1, protocol === "openai" ? 0 : 8);

    const reset = await w.resume({ model: w.env.LONGHAUL_MODEL, budget: { steps: 15 } });
    expect(reset.context.limit).toBe(60_000);
  },
);
