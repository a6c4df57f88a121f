import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { statusIn } from "../../base/paths.js";
import { fileListing } from "../../context/prompts/planner.js";
import { sections } from "../../context/prompts/shared.js";
import type { Window } from "../../context/window.js";
import { appendNote } from "../../context/window.js";
import type { Milestone } from "../../plan/milestone.js";
import type { RunContext, Using } from "../../run/context.js";
import type { State } from "../../state.js";

const LISTING_CHARS = 600;
const MOST_FILES = 3;
const MOST_FILE_BYTES = 6000;

/**
 * Lists the folder's files for the executor, and shows the few small files that its task names. The executor would
 * otherwise spend its first call on reading them.
 */
export async function showFolder({ job, plan, window }: State, run: RunContext, milestone: Milestone): Promise<Window> {
  if (!job.tools.files) return window;
  const files = await run.checkout.listFiles();
  const task = [plan.milestones.length === 1 && job.goal, milestone.title, milestone.instructions].join("\n");
  const words = new Set(task.split(/[\s"'`,;:()]+/).map((word) => word.replace(/[.!?]+$/, "")));
  // A bare word such as "test" may be a file's name by chance.
  const named = files.filter((path) => words.has(path) && /[./]/.test(path));
  const texts = named.length > MOST_FILES ? [] : named.flatMap((path) => smallText(run, path));
  const shown = sections(fileListing(files, LISTING_CHARS), ...texts);
  return appendNote(
    run,
    window,
    shown.length > run.sizes("executor").resultChars ? fileListing(files, LISTING_CHARS) : shown,
  );
}

function smallText({ checkout }: Using<"checkout">, path: string): string[] {
  const stats = statusIn(checkout.folder)(path);
  if (!stats?.isFile() || stats.size === 0 || stats.size > MOST_FILE_BYTES) return [];
  const bytes = readFileSync(join(checkout.folder, path));
  return isUtf8(bytes) && !bytes.includes(0) ? [`${path} holds:\n${bytes}`] : [];
}
