import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { call, finish, making, obliging, read, write } from "../support/calls.js";
import { database, onServer, scratch, world, writeFiles } from "../support/world.js";

const remember = (fact) => call("remember", { fact });

test("recall sees its own branch: not what a rewind abandoned, and in a fork the parent's past but not its future", async () => {
  const asking = [obliging, recall("zebra yak"), obliging];
  const first = [write("a", "zebra"), write("b", "yak"), obliging, obliging];
  const w = await world({ executor: [...first, ...asking, ...asking] });
  await w.run({ milestones: [...milestones, making("n")] });
  const fork = await w.longhaul.fork(w.name, "step:1");
  await w.longhaul.rewind(w.name, "step:1");
  for (const thread of [fork.thread, w.name]) {
    await w.longhaul.resume(thread);
    expect([/zebra/.test(lastResult(w)), /yak/.test(lastResult(w))]).toEqual([true, false]);
  }
});

test("recall does not repeat what the model can see, so asking again and again is a loop", async () => {
  const w = await world({ executor: [write("a", "zebra"), ...Array(3).fill(recall("zebra")), obliging] });
  await w.run({ milestones });
  expect((await w.results()).slice(1, 4)).toEqual(Array(3).fill("Nothing was found beyond what you can see."));
  expect(w.asked("executor").at(-1).latest).toContain("repeating yourself");
});

test("recall is offered once turns have been folded away, or the project has facts", async () => {
  const w = await world({ executor: [[remember("Deploys need the VPN."), write("m"), finish()], obliging, obliging] });
  await w.run({ milestones: [...milestones, making("n")] });
  await w.longhaul.run(w.job({ milestones: [making("o")] }));
  const offered = w.asked("executor").map(({ body }) => body.tools.some((tool) => tool.function.name === "recall"));
  expect(offered).toEqual([false, true, true]);
});

test("a remembered fact reaches the project's other threads and no others, until a person deletes it", async () => {
  const key = "sk-0123456789abcdefghij";
  const executor = [remember(`Deploys need the VPN \0\ud800 and ${key}`), obliging];
  const w = await world(
    {
      executor: [
        ...executor,
        ...Array(3)
          .fill([recall("deploy"), obliging])
          .flat(),
      ],
    },
    {},
    { OPENAI_API_KEY: key },
  );
  const { thread } = await w.run({ milestones });
  const [kept] = JSON.parse((await w.cli(["memories", ".", "--json"])).stdout);
  expect(kept).toMatchObject({
    fact: "Deploys need the VPN \ufffd\ufffd and [secret OPENAI_API_KEY]",
    source: { thread, milestone: "m", step: 1 },
  });

  const another = async (keys) => {
    await w.longhaul.run(w.job({ milestones: [making("m", { title: "Deploy it" })], ...keys }));
    return [w.asked("executor").at(-2).text, lastResult(w)].map((text) => text.includes("need the VPN"));
  };
  expect(await another()).toEqual([true, true]);
  expect(await another({ project: "elsewhere" })).toEqual([false, false]);
  await w.longhaul.forget(kept.id);
  expect(await another()).toEqual([false, false]);
  await expect(w.longhaul.forget(kept.id)).rejects.toThrow("no remembered fact");
});

test("with an embedding model facts are ranked by their vectors, at a charge, and by words when it fails", async () => {
  let down = false;
  const server = createServer(async (request, response) => {
    const { input } = await json(request);
    const data = input.map((text, index) => ({ index, embedding: /car|automobile/.test(text) ? [1, 0.1] : [0.1, 1] }));
    response.writeHead(down ? 500 : 200).end(JSON.stringify({ data, usage: { prompt_tokens: 7 } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const failing = () => {
    down = true;
    return recall("soup");
  };
  const facts = ["Lunch is soup", "The car is blue", "Tea is at four"].map(remember);
  const w = await world({ executor: [facts, obliging, recall("automobile"), failing, obliging] });
  await w.longhaul.run(w.job({ milestones }));
  await w.run({
    milestones,
    models: { embeddings: { model: "vectors", base_url: `http://127.0.0.1:${server.address().port}` } },
  });

  expect(w.asked("executor").at(-2).latest).toMatch(/^Remembered in this project:\n- The car is blue/);
  expect(lastResult(w)).toBe("Remembered in this project:\n- Lunch is soup");
  expect(await w.report()).toContain("embeddings, vectors: 2 calls, 7 tokens");
  if (!onServer) expect(await database().query("select from pg_extension where extname = 'vector'")).toHaveLength(1);
});

test("AGENTS.md is in every brief, and a skill is listed by name and read on demand, inside its folder only", async () => {
  const skills = scratch();
  writeFiles(skills, {
    "release/SKILL.md": "\ufeff---\r\nname: release\r\ndescription: How to cut a release\r\n---\r\nTag it first.",
    "release/references/steps.md": "Then push.",
    "secret.txt": "hidden",
  });
  const reads = ["skill:release/SKILL.md", "skill:release/references/steps.md", "skill:release/../secret.txt"].map(
    (path) => read(path),
  );
  const w = await world({ executor: [reads, obliging] }, { "AGENTS.md": "Indent with tabs." });
  await w.run({ milestones, skills });

  const { text } = w.asked("executor")[0];
  expect(text).toMatch(/Indent with tabs.*release \(skill:release\/SKILL.md\): How to cut a release/s);
  expect(text).not.toContain("Tag it first");
  expect(lastResult(w)).toMatch(/Tag it first.*Then push.*leads outside/s);
});

const recall = (query) => call("recall", { query });
const milestones = [making("m")];
const lastResult = (w) => w.asked("executor").at(-1).latest;

test("recall finds what compaction removed, among much that shares its common words", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 30 }, (_, index) => [`f${index}`, `The gateway log ${index}. `.repeat(40)]),
  );
  files.f3 = `${"padding ".repeat(100)}\nconf/staging-gateway.toml:\nlistening=48213\n${"padding ".repeat(100)}`;
  const reads = Object.keys(files).map((path) => read(path));
  const w = await world(
    { executor: [...reads, recall("Where does the staging gateway listen? ' & !"), obliging] },
    files,
  );
  await w.run({ milestones, context: { max_tokens: 4000 } });
  expect(w.asked("executor").at(-2).text).not.toContain("48213");
  expect(lastResult(w).split("[result of")[1]).toContain("listening=48213");
});
