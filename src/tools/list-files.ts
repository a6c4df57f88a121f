import picomatch from "picomatch";
import { z } from "zod";
import { literal, readingsOf } from "../base/globs.js";
import { nearestPath } from "./find-file.js";
import { done, tool } from "./tool.js";

export const listFilesTool = tool({
  name: "list_files",
  description: "List the workspace's files at every depth, except those that git ignores.",
  effect: "read",
  schema: z.object({ pattern: z.string().max(500).optional().describe("A glob or a folder, such as src/**/*.ts") }),
  async run({ pattern = "" }, { workspace }) {
    const { folder, original = folder } = workspace.storage;
    const inside = pattern.startsWith(folder) ? pattern.slice(folder.length) : pattern.replace(original, "");
    const glob = inside.replace(/^\.?\/+|^\.$|\/+$/g, "") || "**";
    // Like .gitignore, and as models expect, a pattern without a slash matches at any depth.
    const globs = [...readingsOf(glob), literal(glob)].flatMap((each) => [
      glob.includes("/") ? each : `**/${each}`,
      `${each}/**`,
    ]);
    const matches = picomatch(globs, { dot: true });
    const files = (await workspace.listFiles()).filter((path) => matches(path));
    if (files.length > 0) return done(files.join("\n"));
    const [ignored] = /[*?{[]|\.\./.test(glob)
      ? []
      : await workspace.storage.snapshots.coverage.ignoredAmong([`${glob}/`]).catch(() => []);
    if (ignored) return done(`No files match, as git ignores ${glob}. You can still read and search there.`);
    return done(`No files match.${/[*?{[]/.test(glob) ? "" : await nearestPath(workspace, glob)}`);
  },
});
