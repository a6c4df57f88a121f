import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { z } from "zod";
import { done, tool } from "./tool.js";

export const writeFileTool = tool({
  name: "write_file",
  description: "Create a file, or replace all of it. Missing folders are created.",
  effect: "file",
  schema: z.object({ path: z.string(), content: z.string() }),
  async run({ path, content }, { workspace }) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Write a file in it, and the folder is created.`);
    const { absolute, inside } = await workspace.resolve(path);
    const existing = await stat(absolute).catch(() => undefined);
    if (existing && !existing.isFile()) throw new Error(`${path} is not a regular file.`);
    if (!existing) await workspace.noteCreated(inside);
    await mkdir(dirname(absolute), { recursive: true });
    await writeFile(absolute, content);
    return done(`Wrote ${inside} (${Buffer.byteLength(content)} bytes).`);
  },
});
