import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { askOnce } from "../support/ask-once.js";
import { call } from "../support/calls.js";
import { provider } from "../support/hosted.js";
import { EXPLANATION, MISALIGNMENT, SAFETY_EVENTS, streamOf } from "../support/safety.js";

const answerTo = async (protocol, reply) => askOnce(await provider(protocol, { delegate: [reply] }));

test.for(["anthropic", "openai", "google"])("over %s a message that was abandoned leaves no call", async (protocol) => {
  const abandoned = [call("pay", { to: "a" }), call("pay", { to: "b" }), call("pay", { to: "c" })];
  const { calls } = await answerTo(protocol, { abandoned, reply: call("pay", { to: "d" }) });
  expect(calls.map(({ args }) => JSON.parse(args))).toEqual([{ to: "d" }]);
});

const start = (id) => ({ type: "message_start", message: { id, content: [], usage: { input_tokens: 10 } } });
const paying = (id) => [
  { type: "content_block_start", index: 0, content_block: { type: "tool_use", id, name: "pay", input: {} } },
];
const END = [{ type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 5 } }];

test.for([
  ["is started again under its own id", [start("m1"), start("m1"), ...paying("kept"), start("m1"), ...END]],
  ["is followed by an unfinished one", [start("m1"), ...paying("kept"), ...END, start("m2"), ...paying("dropped")]],
])("a message of Claude's that %s counts once", async ([, events]) => {
  expect(await answerTo("anthropic", streamOf(events))).toMatchObject({
    calls: [{ id: "kept", name: "pay" }],
    usage: { input: 10, output: 5 },
  });
});

test("a response whose last event lists no items takes none from an abandoned one", async () => {
  const response = (id) => [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item: { type: "function_call", call_id: id, name: "pay", arguments: "{}" } },
  ];
  const completed = { type: "response.completed", response: { id: "kept", status: "completed", output: [] } };
  const answer = await answerTo("openai", streamOf([...response("dropped"), ...response("kept"), completed]));
  expect(answer).toMatchObject({ calls: [{ id: "kept" }] });
});

test.for(["invalid_image", "image_too_large"])("%s in a stream is a refusal of the prompt", async (code) => {
  const failed = { type: "response.failed", response: { status: "failed", error: { code, message: "No." } } };
  expect(await answerTo("openai", streamOf([failed]))).toMatchObject({ kind: "rejected" });
});

test("a safety stop outranks a refusal in the same response, and keeps what was billed", async () => {
  const output = [{ type: "message", content: [{ type: "refusal", refusal: "No." }] }];
  const response = { status: "failed", error: MISALIGNMENT, output, usage: { input_tokens: 70, output_tokens: 3 } };
  expect(await answerTo("openai", streamOf([{ type: "response.failed", response }]))).toMatchObject({
    kind: "safety_stop",
    usage: { input: 70, output: 3 },
  });
});

test("a safety stop's explanation is read although it comes after the error", async () => {
  const [error, failed] = SAFETY_EVENTS.map((event) => streamOf([event]).body);
  let sendTheRest;
  const server = createServer((_request, response) => {
    response.write(error);
    sendTheRest = () => response.writableEnded || response.end(failed);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const env = { LONGHAUL_MODEL: "openai:m", OPENAI_BASE_URL: `http://127.0.0.1:${server.address().port}` };

  expect(await askOnce({ env }, {}, () => setImmediate(sendTheRest))).toMatchObject({
    kind: "safety_stop",
    message: expect.stringContaining(EXPLANATION),
  });
});
