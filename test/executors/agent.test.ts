import { expect, test } from "vitest";
import { agentWorld, fix } from "../support/agents.js";

test("an agent's false claim is sent back and mended, and its calls, words and plan are in the log", async () => {
  const w = await agentWorld(["All done.", fix, "Mended the sum."]);
  const status = await w.start();
  expect(status).toMatchObject({
    status: "complete",
    summary: "Mended the sum.",
    steps: 3,
    spent: { tokens: w.provider.tokens() },
  });
  expect(w.heard(1)).toContain("wrong sum");
  expect(w.read("src/add.sh")).toContain("+");
  expect(await w.logs("reply")).toMatchObject([
    { step: 1, text: "All done.\n\nIts plan:\n- […] Do the work" },
    { step: 2, calls: [{ name: "shell", args: expect.stringContaining("sed -i") }] },
    { step: 3, text: "Mended the sum." },
  ]);
  expect(w.model.requests).toEqual([]);
});
