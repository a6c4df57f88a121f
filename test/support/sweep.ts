import { execa } from "execa";
import { expect } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { call, finish, giveUp, plan, shell, write } from "./calls.js";
import { cutter } from "./cutter.js";
import { database, world } from "./world.js";

/** Tools on a target that removes no duplicates. `around` is called on both sides of every call to it. */
function target(around, { reconcile = true } = {}) {
  const journal = [];
  const act = (line) => {
    around("before", line);
    journal.push(line);
    around("after", line);
  };
  const count = (line) => journal.filter((each) => each === line).length;
  const common = { description: "Acts.", schema: z.object({ to: z.string() }) };
  const tools = (approve) => [
    defineTool({
      ...common,
      name: "pay",
      approve,
      run: ({ to }) => act(`pay ${to}`),
      reconcile: reconcile ? ({ to }) => ({ found: count(`pay ${to}`) > 0 }) : undefined,
    }),
    defineTool({
      ...common,
      name: "draft",
      run: ({ to }) => act(`draft ${to}`),
      undo: ({ to }) => act(`delete ${to}`),
      reconcile: ({ to }) => ({ found: count(`draft ${to}`) > count(`delete ${to}`) }),
    }),
  ];
  return { journal, tools };
}

const a = { id: "a", checks: [{ file: "log", contains: "one" }] };
const b = { id: "b", checks: [{ run: "grep -q three log" }] };

/** Each reply follows from the prompt alone, so a call that is repeated gets the same one. */
const script = {
  planner: ({ text }) => (text.includes("Dead ends") ? plan([b]) : plan([a, b])),
  executor({ milestone, text, body }) {
    const fresh = body.messages.length === 2;
    if (milestone === "a") {
      const edit = call("edit_file", { path: "file", old_text: "old", new_text: "old and new" });
      return fresh
        ? [edit, shell("echo one >> log"), call("draft", { to: "kept" })]
        : [call("pay", { to: "ann" }), finish()];
    }
    if (text.includes("Dead ends")) return [shell("echo three >> log"), write("last"), finish()];
    return [shell("echo two >> log"), call("draft", { to: "undone" }), giveUp("wrong way")];
  },
};

/** Runs the job to its end, through every cut that `when` asks for. */
export async function finishDespite(when, { executor, keys, approve = true, ...options } = {}) {
  let superstep = 0;
  let write = 0;
  const struck = new Set();
  const onlyOnce = (place) => !struck.has(place) && struck.add(place);
  const knife = cutter((sql) => {
    const place = { superstep, write: write++ };
    if (sql.includes("save_superstep")) [superstep, write] = [superstep + 1, 0];
    return when.write === place.write && onlyOnce(place.superstep);
  });
  const { journal, tools } = target((side, line) => {
    if (knife.dead) throw new Error("dead");
    if (when.side?.(line) === side && onlyOnce(line)) knife.cut();
  }, options);
  const w = await world(
    { ...script, ...(executor && { executor }) },
    { file: "old", log: "" },
    {},
    { tools: tools(approve) },
  );
  const db = database();

  const doubts = [];
  for (;;) {
    write = 0;
    const status = await knife.survive(db, w.name, () => w.run(keys));
    if (status?.status === "complete") break;
    const [waiting] = status?.waiting ?? [];
    if (!waiting) continue;
    if (waiting.kind === "in_doubt") doubts.push(waiting.args.to);
    else expect(waiting, status.reason).toMatchObject({ kind: "action" });
    const finding = journal.includes(`pay ${waiting.args.to}`) ? "happened" : "not_happened";
    await w.decide(waiting.kind === "action" ? "approve" : finding);
  }
  const files = (await execa("sh", ["-c", "grep -r '' . | sort"], { cwd: w.folder })).stdout;
  const result = {
    outcome: { files, journal, doubts },
    cuts: knife.cuts,
    calls: w.model.requests.length,
    summaries: w.asked("summarizer").length,
  };
  await w.close();
  knife.restore();
  return result;
}

/** How the job ends when nothing cuts it off. */
export const UNCUT = {
  files: "./file:old and new\n./last:x\n./log:one\n./log:three",
  journal: ["draft kept", "pay ann", "draft undone", "delete undone"],
  doubts: [],
};
