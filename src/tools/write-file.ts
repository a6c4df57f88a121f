import { isUtf8 } from "node:buffer";
import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { z } from "zod";
import { readRegularFile } from "../checkout/read.js";
import { inFormOf, notUtf8 } from "./text-file.js";
import { done, tool } from "./tool.js";

export const writeFileTool = tool({
  name: "write_file",
  description: "Create a file, or replace all of it. Missing folders are created. For a part of a file, use edit_file.",
  effect: "file",
  schema: z.object({ path: z.string(), content: z.string() }),
  async run({ path, content }, { workspace }) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Write a file in it, and the folder is created.`);
    const { absolute, inside } = await workspace.resolve(path);
    const existing = await stat(absolute).catch(() => undefined);
    if (existing && !existing.isFile()) throw new Error(`${path} is not a regular file.`);
    const old = existing ? readRegularFile(absolute, path) : Buffer.alloc(0);
    if (!isUtf8(old)) throw notUtf8(path, "Change it with edit_file or a command, or delete it first.");
    const text = inFormOf(old.toString(), content);
    await workspace.beforeWrite(inside);
    await mkdir(dirname(absolute), { recursive: true });
    await writeFile(absolute, text);
    return done(
      `Wrote ${inside} (${Buffer.byteLength(text)} bytes).${text === content ? "" : " Its line ends and any BOM were kept."}`,
    );
  },
});
