import { expect, test } from "vitest";
import { httpError, making, obliging, rawCall, rawReply, read } from "../support/calls.js";
import { hosted } from "../support/hosted.js";
import { world } from "../support/world.js";

test("spent credit blocks at once, and another model goes on without the first one's reasoning", async () => {
  const thinking = rawReply({
    reasoning_content: "signed by the first",
    tool_calls: [rawCall("a", "list_files", "{}")],
  });
  const w = await world({ executor: [thinking, httpError(429, "insufficient_quota"), obliging] });
  expect((await w.run({ milestones })).status).toBe("blocked");

  expect((await w.resume({ model: "other" })).status).toBe("complete");
  expect(w.model.requests[2].body.model).toBe("other");
  expect(JSON.stringify(w.model.requests[2].body)).not.toContain("signed by the first");
});

test("a balance below min_balance blocks before the next call", async () => {
  const replying = (balance) => ({
    ...rawReply({ tool_calls: [rawCall("a", "list_files", "{}")] }),
    headers: { "X-Balance-Available": balance },
  });
  const w = await world({ executor: [replying("1000"), replying("999")] });
  const status = await w.run({ milestones, models: { default: { min_balance: "1k" } } });

  expect(status).toMatchObject({
    status: "blocked",
    steps: 2,
    reason: expect.stringContaining("is 999, below min_balance"),
  });
  w.model.assertFollowed();
});

test.for([
  [
    "anthropic",
    { type: "rate_limit_error", message: "Later.", details: { error_code: "enforced_spend_limit_reached" } },
  ],
  [
    "google",
    { code: 429, message: "Quota exceeded for metric: free_tier_requests, limit: 0. Please retry in 0.001s." },
  ],
])("a 429 from %s that no wait lifts blocks at once", async ([protocol, error]) => {
  const w = await hosted(protocol, { executor: [{ status: 429, body: { error } }, obliging] });

  expect(await w.run({ milestones, budget: { outage: "6h" } })).toMatchObject({
    status: "blocked",
    reason: expect.stringContaining("raise the account's limit"),
  });
  expect(w.server.requests).toHaveLength(1);
});

const milestones = [making("m")];

test("a key that expires at step 49 blocks the thread, and a new one resumes at step 49", async () => {
  const executor = (request) => {
    if (request.index >= 48 && request.headers.authorization !== "Bearer new-key") return httpError(401, "Key expired");
    return request.index < 48 ? read(`missing-${request.index}`) : obliging(request);
  };
  const w = await world({ executor }, {}, { OPENAI_API_KEY: "old-key" });
  expect(await w.run({ milestones })).toMatchObject({ status: "blocked", steps: 48 });

  const { exitCode, stdout } = await w.cli(["resume", w.name, "--json"], { env: { OPENAI_API_KEY: "new-key" } });
  expect([exitCode, JSON.parse(stdout).steps]).toEqual([0, 49]);
  expect(w.model.requests[49].body).toEqual(w.model.requests[48].body);
});
