import type { Script, ScriptedCall } from "../testing/index.js";

const edit = (path: string, old_text: string, new_text: string): ScriptedCall => ({
  name: "edit_file",
  args: { path, old_text, new_text },
});
const finish = (summary: string): ScriptedCall => ({ name: "finish_milestone", args: { summary } });

/**
 * This command is slow on purpose, to give the demo something to interrupt. If it ran twice, it would leave two lines.
 */
const append: ScriptedCall = {
  name: "shell",
  args: { command: "echo '- No more lost cents.' >> CHANGES.md && sleep 2" },
};

/** The step in which the demo kills its run. */
export const KILL_AT_STEP = 7;

/** The stand-in for a model in `longhaul demo`. It is written to claim success too early, once. */
export function demoScript(): Script {
  const steps = [
    { name: "read_file", args: { path: "src/money.js" } },
    edit("src/money.js", "Math.floor", "Math.round"),
    finish("All tests pass."),
    edit("src/money.js", "Number(text)", 'Number(text.replaceAll(",", ""))'),
    finish("Cents are rounded, and commas are read."),
    edit(
      "src/split.js",
      "() => Math.round(cents / people)",
      "(_, i) => Math.floor(cents / people) + (i < cents % people ? 1 : 0)",
    ),
    append,
    finish("The remainder is shared out, and the change is noted."),
  ];
  const milestones = [
    { id: "money", title: "Read amounts exactly", checks: [{ run: "node --test test/money.test.js" }] },
    {
      id: "split",
      title: "Make shares add up, and note it",
      checks: [{ run: "node --test test/split.test.js" }, { file: "CHANGES.md", contains: "cents" }],
    },
  ];
  return {
    planner: [
      { name: "search_files", args: { query: "test(" } },
      { name: "submit_plan", args: { milestones } },
    ],
    // Without a sandbox Longhaul does not run an interrupted command again by itself. It tells the model.
    executor: ({ latest }) => (latest.includes("was interrupted") ? append : (steps.shift() ?? finish("Done."))),
    summarizer: () => "toCents in src/money.js now rounds, and strips commas. src/split.js is still to do.",
  };
}
