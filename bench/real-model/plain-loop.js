// The loop that Longhaul is compared with: call the model, run its calls, and stop when it says that it is done.
// It has Longhaul's own file tools and sandboxed shell, with the same descriptions and errors.
import { notes } from "../../dist/context/prompts/notes.js";
import { parseJob } from "../../dist/job/parse.js";
import { readArguments, specOf } from "../../dist/tools/tool.js";
import { toolsFor } from "../../dist/tools/toolbox.js";
import { listFiles } from "../../dist/workspace/listing.js";
import { confine } from "../../dist/workspace/paths.js";
import { openShell } from "../../dist/workspace/shell.js";
import { openSite } from "../../dist/workspace/site.js";

const RULES = `You carry out a task in a folder of files. Nobody is watching, so act by calling tools.
- Read a file before you change it. Paths are relative to the folder.
- Fix causes. Never weaken a test or special-case a check.
- When the task is done, call finish.`;

const FINISH = {
  name: "finish",
  description: "Say that the task is done.",
  parameters: { type: "object", properties: { summary: { type: "string" } } },
};

/** @param chat One model call, or undefined if the budget cannot cover it. */
export async function plainLoop(written, home, chat) {
  const job = parseJob(written);
  const folder = job.workspace.path;
  const shell = await openShell(job.tools.shell, folder, home, process.env);
  const site = await openSite(job, { home, env: process.env }, "plain");
  await site.snapshots.take();
  const trees = { git: site.snapshots.git };
  const workspace = {
    folder,
    site,
    trees,
    protection: { hides: () => false },
    listFiles: () => listFiles(site.snapshots),
    resolve: (path) => confine(folder, [], path),
    beforeWrite() {},
  };
  const context = { workspace, shell, maxChars: 4000, skills: [], signal: new AbortController().signal };
  const tools = toolsFor(job, shell, []);

  const brief = `It is done when this passes: run \`${job.done_when[0].run}\`\n\nNow do the work: read what you need, then make the changes. Finish only after that.`;
  const messages = [
    { role: "system", content: `${RULES}\n\n# Goal\n${job.goal}` },
    { role: "user", content: brief },
  ];
  for (;;) {
    const { message, finish_reason } = (await chat(messages, [...tools.map(specOf), FINISH])) ?? {};
    if (!message) return { done: false, messages };
    if (finish_reason === "length") {
      messages.push({ role: "user", content: notes.cutOff });
      continue;
    }
    messages.push(message);
    if (!message.tool_calls?.length) return { done: true, messages };
    for (const { id, function: call } of message.tool_calls) {
      if (call.name === FINISH.name) return { done: true, messages };
      const tool = tools.find(({ name }) => name === call.name);
      const read = tool ? readArguments(tool, { name: call.name, args: call.arguments }) : { error: "No such tool." };
      const { text } =
        "error" in read
          ? { text: read.error }
          : await tool.run(read.args, context).catch((error) => ({ text: error.message }));
      messages.push({ role: "tool", tool_call_id: id, content: text });
    }
  }
}
