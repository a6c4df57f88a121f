import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { making, obliging, read, shell } from "../support/calls.js";
import { database, world } from "../support/world.js";

const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const pages = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, noise(1500)]));
const small = { models: { default: { context_window: 8000 }, summarizer: { model: "cheap" } } };
const oneLong = { milestones: [making("m")], budget: { milestone_steps: 500 } };

test("a command that prints 500 MB shows as head, tail and a handle that can be paged", async () => {
  const flood = shell("echo FIRST; yes 0123456789 | head -c 500000000; echo; echo LAST");
  const page = ({ latest }) => read(/result:\d+/.exec(latest)[0], { offset: 3, limit: 2 });
  const w = await world({ executor: [flood, page, obliging] });
  const { status, thread } = await w.run({ milestones: [making("m")] });

  expect(status).toBe("complete");
  const [, shown, paged] = w.asked("executor");
  expect(shown.latest).toMatch(/^Exit code 0\nFIRST\n.*LAST\n\[Shortened/s);
  expect(shown.latest.length).toBeLessThanOrEqual(16_000);
  expect(paged.latest).toMatch(/^0123456789\n0123456789\n\[Lines 3-4 of/);
  const [{ bytes }] = await database().query(
    "select octet_length(body) as bytes from longhaul.outputs where thread_id = $1",
    [thread],
  );
  expect(bytes).toBeLessThan(9 * 1024 ** 2);
});

test("a note sent once is not sent again after three compactions and a flood of other commands", async () => {
  const send = "echo status-note >> outbox";
  const executor = (request) => {
    if (!request.text.includes(send) && !JSON.stringify(request.body).includes(send)) return shell(send);
    return request.index < 40 ? shell(`cat p${request.index}`) : obliging(request);
  };
  const w = await world({ window: 8000, executor }, pages(40));
  await w.run({ ...small, ...oneLong });

  expect(w.asked("summarizer").length).toBeGreaterThanOrEqual(3);
  expect(w.read("outbox")).toBe("status-note\n");
});
