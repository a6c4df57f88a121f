import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createAgent, summarizationMiddleware, tool } from "langchain";
import { z } from "zod";
import { task } from "./child.js";
import { checkpointer, drive, model } from "./langchain.js";

const schema = z.object({ path: z.string() });
const read = tool(({ path }) => readFile(join(task.folder, path), "utf8"), {
  name: "read_file",
  description: "Read a file.",
  schema,
});
const summaries = summarizationMiddleware({ model, trigger: { messages: 80 }, keep: { messages: 20 } });
await drive(createAgent({ model, tools: [read], middleware: [summaries], checkpointer }));
