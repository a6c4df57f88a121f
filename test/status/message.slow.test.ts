import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { checkJob } from "../../src/threads/preflight.js";
import { call, finish, write } from "../support/calls.js";
import { world } from "../support/world.js";

const MILESTONES = [{ id: "m", checks: [{ file: "a" }] }];
const QUESTION = `Which one, <!channel> @everyone? ${"More. ".repeat(310)}`;

async function hook() {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ headers: request.headers, body: await text(request) });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { posts, url: `http://127.0.0.1:${server.address().port}/made-up-secret` };
}

test.each([
  ["slack", ({ text }) => text, "&lt;!channel&gt;"],
  ["discord", ({ content, allowed_mentions }) => allowed_mentions.parse.length === 0 && content, "@everyone"],
  ["json", ({ text, status }) => status === "needs_human" && text, "<!channel>"],
  ["ntfy", undefined, "<!channel>"],
])("a message for %s says what stopped, why and what to do, and mentions nobody", async (format, read, mention) => {
  const { posts, url } = await hook();
  const w = await world({ executor: [call("ask_human", { question: QUESTION })] });
  await w.run({ milestones: MILESTONES, notify: { url, format } });
  const message = read ? read(JSON.parse(posts[0].body)) : posts[0].body;
  expect(message).toMatch(/^Longhaul: t-\S+ needs you\..*Goal: Do the job.*Which one.*Next: longhaul answer/s);
  expect([message.includes(mention), message.length <= 2000]).toEqual([true, true]);
});

test("the address and the headers come from variables and are not stored, and `on` picks the stops", async () => {
  const { posts, url } = await hook();
  const executor = [call("ask_human", { question: "Which?" }), [write("a"), finish()]];
  const w = await world({ executor }, {}, { HOOK: url, LOGIN: "Bearer made-up" });
  const args = w.runArgs({
    milestones: MILESTONES,
    notify: { run: "true", headers: { Authorization: "LOGIN" }, on: "complete" },
  });
  expect((await w.cli([...args, "--notify", "$UNSET"])).stderr).toContain("UNSET is not set");
  const notify = { url: "https://hooks.slack.com/services/T0/B0/made-up" };
  expect(() => checkJob(parseJob(w.job({ notify })), { env: {} })).toThrow("this address is a secret");
  expect((await w.cli([...args, "--notify", "$HOOK"])).exitCode).toBe(3);
  await w.decide("answer", "That.");
  await w.resume();
  expect(posts).toMatchObject([
    { headers: { authorization: "Bearer made-up" }, body: expect.stringContaining("is complete") },
  ]);
  expect((await w.longhaul.job(w.name)).text).not.toContain("made-up");
});
