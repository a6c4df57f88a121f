import { expect, test } from "vitest";
import { readChunks } from "../../src/models/adapters/completions-reply.js";
import { finish, httpError, making, obliging, rawCall, rawReply, write } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

test("empty and repeated call ids are repaired, and reasoning is sent back", async () => {
  const signed = { extra_content: { google: { thought_signature: "sig" } } };
  const calls = [
    rawCall("same", "list_files", "{}", signed),
    rawCall("same", "list_files", "{}"),
    rawCall("", "list_files", {}),
  ];
  const w = await world({ executor: [rawReply({ reasoning_content: "because", tool_calls: calls }), obliging] });
  await w.run({ milestones });

  w.model.assertFollowed();
  expect(w.asked("executor")[1].body.messages[2]).toMatchObject({
    reasoning_content: "because",
    tool_calls: [signed, {}, {}],
  });
});

const stream = (...chunks) => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""),
});
const callPart = (part, finish_reason) => ({
  choices: [{ delta: { tool_calls: [{ index: 0, function: part }] }, finish_reason }],
});

test("a stream that was cut runs nothing, and a whole one is read with its usage", async () => {
  const start = callPart({ name: "write_file", arguments: '{"path":"m","content":"12' });
  const usage = { choices: [], usage: { prompt_tokens: 70_000, completion_tokens: 1 } };
  const w = await world({
    executor: [
      stream(start, callPart({ arguments: '"}' })),
      stream(start, callPart({ arguments: '34"}' }, "tool_calls"), usage),
      finish(),
    ],
  });
  const { spent } = await w.run({ milestones });

  expect([w.read("m"), spent.tokens > 70_000]).toEqual(["1234", true]);
  expect(await w.logs("result")).toHaveLength(2);
});

test("a model that refuses max_tokens is asked with max_completion_tokens from then on", async () => {
  const refusal = httpError(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
  const w = await world({ executor: [refusal, write("m"), finish()] });
  await w.run({ milestones });
  expect(w.model.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens])).toEqual([
    [8192, undefined],
    [undefined, 8192],
    [undefined, 8192],
  ]);
});

test("Anthropic's models get cache marks, others do not, and a reported cost is taken over the catalogue's", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 10, cost: 0.5 };
  const w = await world({
    executor: [
      rawReply({ tool_calls: [rawCall("a", "list_files", "{}")] }, "tool_calls", usage),
      httpError(401, "stop"),
      obliging,
    ],
  });
  const { spent } = await w.run({ milestones }, { model: "claude-sonnet-4-5" });
  await w.resume({ model: "gpt-4o" });

  expect(spent.cost).toBeCloseTo(0.5);
  const marks = ({ body }) => body.messages.map(({ content }) => Boolean(content?.[0].cache_control));
  expect(w.model.requests.slice(1).map(marks)).toEqual([
    [true, false, false, true],
    [false, false, false, false],
  ]);
});

test("a reasoning block that OpenRouter streams in parts goes back as one, and calls with one index stay apart", async () => {
  const part = (fields) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
  const calling = (id) => ({ tool_calls: [{ index: 0, id, function: { name: "list_files", arguments: "{}" } }] });
  const deltas = [part({ text: "One " }), part({ text: "two." }), part({ signature: "s" }), calling("a"), calling("b")];
  const { blocks } = await readChunks(deltas.map((delta) => ({ choices: [{ delta, finish_reason: "tool_calls" }] })));

  expect(blocks[0].data.reasoning_details).toEqual([
    { type: "reasoning.text", index: 0, text: "One two.", signature: "s" },
  ]);
  expect(blocks.slice(2)).toMatchObject([
    { id: "a", args: "{}" },
    { id: "b", args: "{}" },
  ]);
});
