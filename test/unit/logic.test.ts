import fc from "fast-check";
import { expect, test } from "vitest";
import { clip, inert } from "../../src/base/text.js";
import { affordableOutput } from "../../src/budget/limits.js";
import { planCut } from "../../src/context/cut.js";
import { addReceipts, NO_KNOWLEDGE } from "../../src/context/knowledge.js";
import { toMessages } from "../../src/context/messages.js";
import { suspects } from "../../src/context/set-aside.js";
import { estimateTokens } from "../../src/context/sizes.js";
import { exchanges } from "../../src/db/embedded/wire.js";
import { route } from "../../src/graph/routes.js";
import { parseJob } from "../../src/job/parse.js";
import { backoffMs } from "../../src/model-calls/retries.js";
import { plainTurns } from "../../src/models/plain-messages.js";
import { statedPrice } from "../../src/models/prices.js";
import { NO_PLAN, newMilestone } from "../../src/plan/plan.js";
import { objections, revise } from "../../src/plan/revise.js";
import { upgradeTurn } from "../../src/run/turn.js";
import { conversationFault } from "../../src/testing/strict.js";
import { submitPlan } from "../../src/tools/control.js";
import { splice } from "../../src/tools/edit-file.js";
import { behindHandle } from "../../src/tools/handles.js";
import { readArguments, specOf } from "../../src/tools/tool.js";
import { BoundedOutput } from "../../src/workspace/output.js";
import { holds } from "../support/property.js";

const words = fc.string({ minLength: 1, maxLength: 200, size: "max" });
const note = words.map((text) => [{ kind: "note", text }]);
const call = fc.record({
  id: fc.constantFrom("", "a", "b"),
  name: fc.string(),
  args: fc.constantFrom("{}", '{"a":', ""),
});
/** A reply with its results, among which a resume may have put a note. */
const turn = fc
  .tuple(fc.array(fc.tuple(call, words, fc.oneof(note, fc.constant([]))), { maxLength: 3 }), fc.string())
  .map(([calls, text]) => [
    { kind: "reply", text, calls: calls.map(([each]) => each) },
    ...calls.flatMap(([, result, before]) => [...before, { kind: "result", text: result }]),
  ]);
const entries = fc.array(fc.oneof(turn, note)).map((groups) => groups.flat().map((entry, id) => ({ ...entry, id })));

test("a cut never parts a call from its result, and what stays fits and is accepted", () => {
  holds(entries, fc.nat(600), fc.nat(600), (all, keep, most) => {
    const kept = all.slice(planCut(all, keep, most));
    const count = (kind) => kept.filter((entry) => entry.kind === kind);
    expect(count("result")).toHaveLength(count("reply").flatMap(({ calls }) => calls).length);
    const tokens = kept.reduce((sum, entry) => sum + estimateTokens(entry), 0);
    expect(tokens).toBeLessThanOrEqual(count("reply").length > 1 ? keep : Math.max(keep, most));
    expect(conversationFault(plainTurns(toMessages(kept)))).toBeUndefined();
    expect(planCut(all, 1e9, 1e9)).toBe(0);
  });
});

test("each prompt extends the last, once that one has been answered", () => {
  holds(entries, entries, turn, (earlier, later, answer) => {
    const numbered = (all) => all.map((entry, id) => ({ ...entry, id }));
    const before = toMessages(numbered(earlier));
    const [reply, ...results] = answer;
    const after = toMessages(numbered([...earlier, { ...reply, text: "Said." }, ...results, ...later]));
    expect(after.slice(0, before.length)).toEqual(before);
  });
});

test("the guesses at what a provider refused end with all but the owner's words, and each gives a valid prompt", () => {
  holds(entries, words, (all, owners) => {
    const turns = [...all, { kind: "note", text: `The owner says: ${owners}`, id: all.length }];
    const guesses = suspects(turns, "refused", [owners]);
    const open = all.filter(({ kind, text }) => kind !== "note" || !text.includes(owners));
    expect(guesses.length).toBeLessThanOrEqual(9);
    expect(new Set(guesses.flat())).toEqual(new Set(open.map(({ id }) => id)));
    for (const setAside of guesses) {
      const messages = plainTurns(toMessages([...turns, { kind: "note", text: "Set aside.", setAside }]));
      expect([conversationFault(messages), messages.at(-1).content]).toEqual([
        undefined,
        expect.stringContaining(owners),
      ]);
    }
  });
});

test("a backoff is capped, keeps to the provider's hint, and never settles on a hint of a moment", () => {
  const hint = fc.option(fc.nat(120_000), { nil: undefined });
  holds(fc.integer({ min: 1, max: 5000 }), hint, fc.nat(100), (failures, hintMs, percent) => {
    const ms = backoffMs(failures, hintMs, percent / 100);
    expect(ms).toBeGreaterThanOrEqual(failures > 13 ? 22_500 : (hintMs ?? 375));
    expect(ms).toBeLessThanOrEqual(Math.max(30_000, hintMs ?? 0));
  });
});

test("a reservation never exceeds what is left of any budget", () => {
  const price = statedPrice({ input: 3, output: 15 });
  holds(fc.nat(50_000), fc.nat(300), fc.nat(20_000), (tokens, tenthsOfCents, inputTokens) => {
    const budget = { tokens: 50_000, cost: 0.3 };
    const spent = { tokens, cost: tenthsOfCents / 1000 };
    const output = affordableOutput(budget, spent, { inputTokens, maxOutputTokens: 8192, price });
    const fits = (count) =>
      tokens + inputTokens + count <= 50_000 &&
      price({ input: inputTokens, cached: 0, written: inputTokens, output: count }) <= 0.3 - spent.cost;
    expect(typeof output === "number" ? fits(output) : !fits(256)).toBe(true);
  });
});

test("no replan changes finished milestones, the owner's checks or their order, or the frozen proposals", () => {
  const ids = fc.shuffledSubarray([..."abcdxyz"], { minLength: 1 });
  const job = parseJob({ goal: "g", milestones: [..."abcd"].map((id) => ({ id, checks: [{ file: id }] })) });
  holds(fc.nat(4), ids, (finished, submitted) => {
    const milestones = job.milestones.map((each, index) => ({
      ...newMilestone(each, "owner"),
      status: index < finished ? "done" : "pending",
    }));
    const weak = [{ run: "true" }];
    const submission = { milestones: submitted.map((id) => ({ id, checks: weak })), done_when: weak, protect: ["x"] };
    const { plan, dropped } = revise(job, { ...NO_PLAN, milestones }, submission);

    expect(plan.milestones.filter(({ author }) => author === "owner")).toEqual(milestones);
    expect(plan.milestones.slice(0, finished)).toEqual(milestones.slice(0, finished));
    expect(plan.milestones.map(({ id }) => id).sort()).toEqual([...new Set([..."abcd", ...submitted])].sort());
    expect([plan.proposed, dropped]).toEqual([NO_PLAN.proposed, []]);
  });
});

test("with the shell off, the planner cannot run commands of its own through a check", () => {
  const job = parseJob({ goal: "g", tools: { shell: false }, done_when: [{ run: "npm test" }] });
  const submit = (run) => objections(job, NO_PLAN, { milestones: [{ id: "m", checks: [{ run }] }] }, []);
  expect([submit("npm test"), submit("make")]).toEqual([[], [expect.stringContaining("has no shell")]]);
});

test("receipts stay within their bound, and one with outside effects outlasts any number of others", () => {
  const receipt = fc.record({ text: words, reach: fc.constantFrom("none", "files") });
  holds(fc.array(fc.array(receipt)), (batches) => {
    const sent = { text: "sent the note", reach: "outside" };
    const { receipts } = [[sent], ...batches].reduce(
      (knowledge, batch) => addReceipts(knowledge, batch, "m", { receiptChars: 500 }),
      NO_KNOWLEDGE,
    );
    expect(receipts.map(({ text }) => text).join("").length).toBeLessThanOrEqual(500);
    expect(receipts.at(-1)).toMatchObject(sent);
  });
});

test("an edit changes only its passage, and keeps the file's line ends and stray bytes", () => {
  holds(fc.uint8Array(), fc.uint8Array(), (head, tail) => {
    const around = (text) => Buffer.concat([head, Buffer.from(text), tail]);
    expect(splice(around("«the old passage»"), "«the old passage»", "$& é")).toEqual(around("$& é"));
  });
  const edit = (file, from, to) => splice(Buffer.from(file), from, to).toString();
  expect(edit("a \r\nb  \r\nc\r\nd \r\n", "b\nc", "x\ny")).toBe("a \r\nx\r\ny\r\nd \r\n");
  expect(edit("a\r\nb\r\n", "\nb", "\nx")).toBe("a\r\nx\r\n");
  expect(() => edit("aaa", "aa", "")).toThrow("more than once");
  expect(() => edit("a", "b", "")).toThrow(/not found.*now:\na$/);
});

test("bounded output keeps the true head and tail, and counts what it drops", () => {
  holds(fc.array(fc.string({ maxLength: 60, size: "max" })), (chunks) => {
    const output = new BoundedOutput(20);
    for (const chunk of chunks) output.push(Buffer.from(chunk));
    const all = chunks.join("");
    const cut = `${all.slice(0, 20)}\n[${all.length - 40} bytes of output were not kept]\n${all.slice(-20)}`;
    expect(output.toString()).toBe(all.length <= 40 ? all : cut);
  });
});

test("a long result is stored whole, in lines short enough to page", async () => {
  const text = `${"é😀".repeat(5000)}\n\nend`;
  let stored = "";
  const shown = await behindHandle(text, 1000, async (whole) => {
    stored = whole;
    return 7;
  });
  expect([shown.length <= 1000, shown.isWellFormed(), stored.isWellFormed()]).toEqual([true, true, true]);
  expect(stored.replaceAll("\n", "")).toBe(text.replaceAll("\n", ""));
  expect(Math.max(...stored.split("\n").map((line) => [...line].length))).toBe(300);
});

test("clipped text keeps within its limit, and inert text holds no control character", () => {
  holds(fc.string({ unit: "binary", maxLength: 100, size: "max" }), fc.nat(60), (text, max) => {
    expect(clip(text, max).length).toBeLessThanOrEqual(max);
    expect(inert(`\x1b[2J\r${text}`)).not.toMatch(/[^\P{Cc}\n\t]/u);
  });
});

test("exchanges are the same however the bytes arrive", async () => {
  const message = (type, body) =>
    Buffer.concat([Buffer.from(type), Buffer.from([0, 0, 0, body.length + 4]), Buffer.from(body)]);
  const whole = [
    message("", "hello"),
    Buffer.concat([message("P", "SQ"), message("B", ""), message("S", "")]),
    message("Q", "X"),
  ];
  const bytes = Buffer.concat([...whole, message("P", "unfinished"), message("X", "")]);
  for (let size = 1; size <= bytes.length; size++) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
      bytes.subarray(index * size, (index + 1) * size),
    );
    const found = [];
    for await (const exchange of exchanges(chunks)) found.push(exchange);
    expect(found).toEqual(whole);
  }
});

test("a plan that fills in every field as the planner is shown it is accepted", () => {
  const check = specOf(submitPlan).parameters.properties.milestones.items.properties.checks.items;
  const sample = { string: "5m", number: 5 };
  const filled = Object.fromEntries(Object.entries(check.properties).map(([key, { type }]) => [key, sample[type]]));
  const args = JSON.stringify({ milestones: [{ id: "m", checks: [filled] }] });
  expect(readArguments(submitPlan, { name: "submit_plan", args })).toHaveProperty("args");
});

test("a stopped thread is never routed to work, and a reply's calls run before the next model call", () => {
  const milestone = fc.record({ status: fc.constantFrom("pending", "active", "done") });
  const state = fc.record({
    status: fc.constantFrom("running", "complete", "cancelled", "halted", "needs_human"),
    waiting: fc.array(fc.record({ kind: fc.constantFrom("stopped", "action") }), { maxLength: 2 }),
    turn: fc.record({ reply: fc.nat(), claim: fc.string() }, { requiredKeys: [] }).map(upgradeTurn),
    planning: fc.constantFrom(null, {}),
    plan: fc.record({ milestones: fc.array(milestone, { maxLength: 3 }) }),
    window: fc.constantFrom({}, { fold: "full" }),
    effects: fc.constantFrom({}, { undo: {} }),
  });
  holds(state, (given) => {
    const next = route(given);
    const stopped = given.status !== "running" || given.waiting.length > 0;
    expect(["human", "reporter"].includes(next)).toBe(stopped);
    if (next === "executor")
      expect([given.turn.reply, given.turn.claim, given.effects.undo]).toEqual(Array(3).fill(undefined));
    if (next === "compactor" && !given.planning) expect(given.turn.reply).toBeUndefined();
  });
});
