import { expect, test } from "vitest";
import { httpError, making, obliging, rawCall, rawReply } from "../support/calls.js";
import { hosted } from "../support/hosted.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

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
