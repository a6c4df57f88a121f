import type { Job } from "../job/schema.js";
import type { Shell } from "../workspace/shell.js";
import type { Action, OutsideTool } from "./action.js";
import { askHuman, finishMilestone, giveUp, wait } from "./control.js";
import { editFileTool } from "./edit-file.js";
import { listFilesTool } from "./list-files.js";
import { readFileTool } from "./read-file.js";
import { searchFilesTool } from "./search-files.js";
import { SHELL, shellTool } from "./shell.js";
import type { Signature, Tool } from "./tool.js";
import { writeFileTool } from "./write-file.js";

export const CONTROLS: Signature[] = [askHuman, wait, finishMilestone, giveUp];

const FILE_TOOLS: Tool[] = [readFileTool, listFilesTool, searchFilesTool, writeFileTool, editFileTool];

/**
 * The tools that a job gives its executor.
 * @param only A milestone's own list. Reading is never taken away by it.
 */
export function toolsFor(job: Job, shell: Shell, outside: OutsideTool[], only?: string[]): (Tool | Action)[] {
  const tools = [...(job.tools.files ? FILE_TOOLS : []), ...(job.tools.shell ? [shellTool(shell)] : []), ...outside];
  return tools.filter(({ name, effect }) => !only?.length || effect === "read" || only.includes(name));
}

export const toolNames = (job: Job, outside: readonly OutsideTool[]): string[] => [
  ...(job.tools.files ? FILE_TOOLS : []).map(({ name }) => name),
  ...(job.tools.shell ? [SHELL] : []),
  ...[...outside, ...CONTROLS].map(({ name }) => name),
];
