import { expect, test } from "vitest";
import { call, finish, making, obliging, plan, rawCall, rawReply, read, shell, write } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";

const milestones = [making("m")];
const files = { bad: `POISON ${"x".repeat(20)}`, good: "A good file, and the longer of the two by some way." };

/** Refuses every request that holds the word, and quotes it. The others get the replies in order. */
function picky(replies, refusal = { error: 400, message: "Invalid content: POISON" }) {
  return (request) => {
    if (JSON.stringify(request.body).includes("POISON")) return refusal;
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    return typeof reply === "function" ? reply(request) : reply;
  };
}

test.for(PROTOCOLS)("over %s the one result that is refused is set aside, and the model is told", async (protocol) => {
  const executor = picky([[read("good"), read("bad")], write("m"), finish()]);
  const w = await hosted(protocol, { executor }, { files });

  expect(await w.run({ milestones })).toMatchObject({ status: "complete", steps: 3 });
  expect(w.asked("executor").at(-2).latest).toMatch(/A good file.*Set aside.*provider refused the last prompt/s);
  expect((await w.logs("note")).filter(({ setAside }) => setAside)).toHaveLength(1);
  expect(JSON.stringify((await w.longhaul.show(w.name, "step:3")).prompt)).not.toContain("POISON");
});

test("a filter that keeps stopping the reply to one result has that result set aside", async () => {
  const executor = picky([read("bad"), obliging], { refusal: "That is not allowed." });
  const w = await hosted("anthropic", { executor }, { files });
  const { status, spent } = await w.run({ milestones });
  expect([status, spent.cost]).toEqual(["complete", expect.closeTo(w.server.bill.cost, 8)]);
});

test("one of three delegates is refused, and the other two answer", async () => {
  const asking = ["first", "POISON", "third"].map((question) => call("delegate", { question }));
  const w = await hosted("google", { executor: picky([asking, obliging]), delegate: picky(["Found it."]) });

  expect((await w.run({ milestones })).status).toBe("complete");
  const results = (await w.logs("result")).slice(0, 3).map(({ text }) => text);
  expect(results).toEqual(["Found it.", expect.stringContaining("refused the helper's prompt"), "Found it."]);
});

test("a thinking block that the provider no longer takes is left out, and nothing else is", async () => {
  const stale = { error: 400, message: "messages.1.content.0: Invalid `signature` in `thinking` block" };
  const w = await hosted("anthropic", { executor: [read("good"), stale, write("m"), finish()] }, { files });

  expect((await w.run({ milestones })).status).toBe("complete");
  expect(w.server.requests.map(({ opaque }) => opaque)).toEqual([0, 1, 0, 1]);
  expect(w.server.requests[2].latest).toMatch(/A good file.*earlier reasoning/s);
});

// With the network on, a command counts as an outside action, whose receipt outlasts everything else.
test.for([false, true])(
  "refused text does not come back through a summary, a receipt or a replan's evidence (network: %s)",
  async (network) => {
    const checks = [{ run: "test -f m || { cat bad; false; }" }];
    const w = await hosted(
      "openai",
      {
        executor: picky([shell("cat bad"), [write("a"), finish()], finish(), obliging]),
        planner: picky([plan([{ id: "m", checks }])]),
        summarizer: () => ({ refusal: "No." }),
      },
      { files },
    );
    const status = await w.run({
      milestones: [making("a"), { id: "m", checks }],
      budget: { attempts: 1 },
      tools: { shell: { network } },
    });
    expect([status.status, w.asked("planner").at(-1).text]).toEqual([
      "complete",
      expect.stringContaining("were set aside"),
    ]);
    if (network) expect(w.asked("planner").at(-1).text).toContain("shell `cat bad`: done");
  },
);

test.for(PROTOCOLS.filter((protocol) => protocol !== "ollama"))(
  "a refusal over %s that nothing mends blocks with the provider's reason",
  async (protocol) => {
    const refusal = "That is not allowed.";
    const w = await hosted(protocol, { executor: () => ({ refusal }) });

    expect(await w.run({ milestones })).toMatchObject({ status: "blocked", reason: expect.stringContaining(refusal) });
    expect(w.server.requests[1].latest).toContain(refusal);
  },
);

test("a content filter's stop runs nothing, and is not taken for the output limit", async () => {
  const filtered = rawReply(
    { tool_calls: [rawCall("a", "write_file", '{"path":"x","content":""}')] },
    "content_filter",
  );
  const w = await hosted("openai-compatible", { executor: [filtered, obliging] });
  await w.run({ milestones });
  expect([w.has("x"), w.server.requests[1].latest]).toEqual([
    false,
    expect.stringMatching(/^(?!.*cut off).*content_filter/s),
  ]);
});

test("a refusal of every prompt sets nothing aside for good", async () => {
  let refusing = true;
  const executor = (request) => {
    if (request.index === 0) return read("good");
    return refusing ? { error: 400, message: "Something else is wrong." } : obliging(request);
  };
  const w = await hosted("anthropic", { executor }, { files });
  expect(await w.run({ milestones })).toMatchObject({
    status: "blocked",
    reason: expect.stringContaining("else is wrong"),
  });

  refusing = false;
  expect((await w.resume()).status).toBe("complete");
  expect(w.server.requests.at(-1)).toMatchObject({ opaque: 1, latest: expect.stringContaining("A good file") });
});
