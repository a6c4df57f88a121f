import { expect, test } from "vitest";
import { z } from "zod";
import { parseJob } from "../../src/job/parse.js";
import { chatWith } from "../../src/models/call.js";
import { resolveModel } from "../../src/models/resolve.js";
import { call, making, obliging } from "../support/calls.js";
import { hosted, PROTOCOLS, provider } from "../support/hosted.js";

const milestones = [making("m")];

test.for(PROTOCOLS)(
  "%s is offered a tool with a union for a schema, a picture, and the job's extra_body",
  async (protocol) => {
    const server = await provider(protocol, { delegate: [call("pick", { a: 1 })] });
    const extra_body = { google: { generationConfig: { seed: 7 } }, ollama: { options: { seed: 7 } } }[protocol] ?? {
      service_tier: "auto",
    };
    const job = parseJob({ goal: "g", models: { default: { extra_body } } });
    const chat = chatWith(resolveModel("executor", job, {}, { env: server.env }));
    const parameters = z.toJSONSchema(z.union([z.object({ a: z.number() }), z.object({ b: z.string().nullable() })]));
    const blocks = [
      { type: "text", text: "Look." },
      { type: "image", mime: "image/png", base64: "iVBORw0KGgo=" },
    ];
    const prompt = {
      system: "s",
      messages: [{ role: "user", blocks }],
      tools: [{ name: "pick", description: "d", parameters }],
    };
    const answer = await chat(prompt, { maxOutputTokens: 1234, signal: new AbortController().signal });

    expect(answer.calls).toMatchObject([{ name: "pick", args: '{"a":1}' }]);
    expect(server.requests[0]).toMatchObject({ outputLimit: 1234, body: extra_body });
    expect(JSON.stringify(server.requests[0].body)).toContain("iVBORw0KGgo=");
  },
);

test.for(PROTOCOLS)("a base URL's query string is sent over %s, and is never shown", async (protocol) => {
  const w = await hosted(protocol, { executor: [{ error: 402, message: "No credit" }] });
  const models = { default: { provider: protocol, base_url: `${w.server.url}/?api-version=2026-01-01` } };
  const { reason } = await w.run({ milestones, models });

  expect(w.server.requests[0].url).toMatch(/^\/[^?]*[a-z]\?(.*&)?api-version=2026-01-01$/);
  expect(reason).toMatch(/^(?!.*api-version).*No credit/);
});

test.for([
  [
    "openai",
    "prompt_cache_key",
    "does not support parameters: [prompt_cache_key]",
    ({ body }) => body.prompt_cache_key,
  ],
  [
    "openai-compatible",
    "stream_options",
    "Extra inputs are not permitted: stream_options",
    ({ body }) => body.stream_options,
  ],
  [
    "openai-compatible",
    "streaming",
    "Your organization must be verified to stream this model.",
    ({ body }) => body.stream,
  ],
])("an %s endpoint that refuses %s is asked without", async ([protocol, , message, asksForIt]) => {
  const executor = (request) => (asksForIt(request) ? { error: 400, message } : obliging(request));
  const w = await hosted(protocol, { executor });
  expect(await w.run({ milestones })).toMatchObject({
    status: "complete",
    spent: { input_tokens: expect.any(Number) },
  });
  expect(w.server.requests).toHaveLength(2);
});

test.for([
  ["ollama", 'think value "high" is not supported for this model', ({ think }) => think, true],
  ["anthropic", "adaptive thinking is not supported on this model", ({ thinking }) => thinking.type, "enabled"],
])(
  "a model at %s that takes no effort is asked to think in the way that it does take",
  async ([protocol, message, wayIn, way]) => {
    const options = protocol === "anthropic" ? { model: "claude-haiku-4-5" } : {};
    const executor = (request) => (wayIn(request.body) === way ? obliging(request) : { error: 400, message });
    const w = await hosted(protocol, { executor }, options);
    expect((await w.run({ milestones, models: { default: { reasoning: "high" } } })).status).toBe("complete");
  },
);
