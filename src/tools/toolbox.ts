import type { Job } from "../job/schema.js";
import type { Shell } from "../workspace/shell.js";
import type { Action, OutsideTool } from "./action.js";
import { askHuman, delegate, finishMilestone, giveUp, remember, wait } from "./control.js";
import { editFileTool } from "./edit-file.js";
import { listFilesTool } from "./list-files.js";
import { readFileTool } from "./read-file.js";
import { recallTool } from "./recall.js";
import { searchFilesTool } from "./search-files.js";
import { SHELL, shellTool } from "./shell.js";
import type { Signature, Tool } from "./tool.js";
import { writeFileTool } from "./write-file.js";

const FILE_TOOLS: Tool[] = [readFileTool, listFilesTool, searchFilesTool, writeFileTool, editFileTool];

/** A program's own tool of the same name takes the place of one of these. */
const optional = <T extends Signature>(wanted: boolean | undefined, tool: T, outside: readonly OutsideTool[]): T[] =>
  wanted === false || outside.some(({ name }) => name === tool.name) ? [] : [tool];

/** The calls that the `tools` node acts on itself. */
export const controlsFor = ({ tools }: Job, outside: readonly OutsideTool[]): Signature[] => [
  ...optional<Signature>(tools.memory, remember, outside),
  ...optional<Signature>(tools.delegate, delegate, outside),
  ...[askHuman, wait, finishMilestone, giveUp],
];

const builtIn = ({ tools }: Job, outside: readonly OutsideTool[]): Tool[] => [
  ...(tools.files ? FILE_TOOLS : []),
  ...optional<Tool>(tools.memory, recallTool, outside),
];

/**
 * The tools that a job gives its executor.
 * @param only A milestone's own list. Read-only tools stay, whatever it lists.
 */
export function toolsFor(job: Job, shell: Shell, outside: OutsideTool[], only?: string[]): (Tool | Action)[] {
  const tools = [...builtIn(job, outside), ...(job.tools.shell ? [shellTool(shell)] : []), ...outside];
  return tools.filter(({ name, effect }) => !only?.length || effect === "read" || only.includes(name));
}

export const toolNames = (job: Job, outside: readonly OutsideTool[]): string[] => [
  ...builtIn(job, outside).map(({ name }) => name),
  ...(job.tools.shell ? [SHELL] : []),
  ...[...outside, ...controlsFor(job, outside)].map(({ name }) => name),
];
