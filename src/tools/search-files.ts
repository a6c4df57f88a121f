import { z } from "zod";
import { prepareSearch } from "../workspace/listing.js";
import type { Git } from "../workspace/snapshots/git.js";
import { done, tool } from "./tool.js";

const MAX_OUTPUT_BYTES = 1024 * 1024;
const TIME_LIMIT_MS = 60_000;

export const searchFilesTool = tool({
  name: "search_files",
  description: "Find lines that contain some text, ignoring case. If none does, it is tried as a regular expression.",
  effect: "read",
  schema: z.object({ query: z.string().min(1).max(1000), path: z.string().optional().describe("A file or folder") }),
  async run({ query, path = "." }, { workspace, signal }) {
    const { inside } = await workspace.resolve(path);
    await prepareSearch(workspace.site.snapshots, (each) => workspace.protection.hides(each));
    const search = (syntax: string) => grep(workspace.trees.git, [syntax, "-e", query, "--", `./${inside}`], signal);
    const lines = (await search("--fixed-strings")) || (await search("--perl-regexp"));
    return done(lines || "No lines match. This looks inside files, and not at their names.");
  },
});

async function grep(git: Git, args: string[], signal: AbortSignal): Promise<string> {
  const search = git.spawn(["-c", "core.quotePath=false", "grep", "-Iin", ...args], {
    scratch: true,
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIME_LIMIT_MS)]),
  });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of search.stdout) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_OUTPUT_BYTES) break;
  }
  const { isCanceled } = await search;
  signal.throwIfAborted();
  const stopped = isCanceled || bytes > MAX_OUTPUT_BYTES ? "\n[The search was cut short. Narrow it.]" : "";
  return Buffer.concat(chunks).toString() + stopped;
}
