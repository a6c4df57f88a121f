import type { Provider } from "../job/models.js";
import type { Job } from "../job/schema.js";
import { modelsShell, shellOf } from "../job/shell.js";
import type { Shell } from "../sandbox/shell.js";
import type { Action, OutsideTool } from "./action.js";
import { askHuman, delegate, finishMilestone, giveUp, remember, requestAccess, wait } from "./control.js";
import { editFileTool } from "./edit-file.js";
import { FETCH, fetchTool } from "./fetch.js";
import { listFilesTool } from "./list-files.js";
import { processTool } from "./process.js";
import { readFileTool } from "./read-file.js";
import { recallTool } from "./recall.js";
import { searchFilesTool } from "./search-files.js";
import { SHELL, shellTool } from "./shell.js";
import type { Signature, Tool } from "./tool.js";
import { writeFileTool } from "./write-file.js";

const FILE_TOOLS: Tool[] = [readFileTool, listFilesTool, searchFilesTool, writeFileTool, editFileTool];

/** Includes a built-in tool, unless the job turns it off or an outside tool of the same name replaces it. */
const optional = <T extends Signature>(wanted: boolean | undefined, tool: T, outside: readonly OutsideTool[]): T[] =>
  wanted === false || outside.some(({ name }) => name === tool.name) ? [] : [tool];

/** The calls that the `tools` node acts on itself. */
export const controlsFor = ({ tools }: Job, outside: readonly OutsideTool[]): Signature[] => [
  ...optional<Signature>(tools.memory, remember, outside),
  ...optional<Signature>(tools.delegate, delegate, outside),
  ...optional<Signature>(true, requestAccess, outside),
  ...[askHuman, wait, finishMilestone, giveUp],
];

const builtIn = ({ tools }: Job, outside: readonly OutsideTool[]): Tool[] => [
  ...(tools.files ? FILE_TOOLS : []),
  ...optional<Tool>(tools.memory, recallTool, outside),
];

/**
 * The tools that a job gives its executor.
 * @param only A milestone's own list. Read-only tools stay, whatever it lists, and `process` goes with `shell`.
 */
export function toolsFor(job: Job, shell: Shell, outside: OutsideTool[], only?: string[]): (Tool | Action)[] {
  const tools = [
    ...builtIn(job, outside),
    ...optional<Tool>(shell.network !== false, fetchTool(shell), outside),
    ...(modelsShell(job) ? [shellTool(shell), ...optional<Tool>(true, processTool, outside)] : []),
    ...outside,
  ];
  return tools.filter(
    (tool) => !only?.length || tool.effect === "read" || only.includes(tool === processTool ? SHELL : tool.name),
  );
}

export function toolNames(job: Job, outside: readonly OutsideTool[]): string[] {
  const { network } = shellOf(job);
  const shell = modelsShell(job);
  const optionals = [...(network ? [FETCH] : []), ...(shell ? [processTool.name] : [])];
  return [
    ...builtIn(job, outside).map(({ name }) => name),
    ...(shell ? [SHELL] : []),
    ...optionals.filter((name) => !outside.some((tool) => tool.name === name)),
    ...[...outside, ...controlsFor(job, outside)].map(({ name }) => name),
  ];
}

/** OpenAI, and those who imitate it, refuse a request with more tools. Anthropic states no limit. */
const MOST_TOOLS: Partial<Record<Provider, number>> = { openai: 128, "openai-compatible": 128, google: 512 };

/** Returns the outside tools, from the end of the list, that exceed the provider's limit on tools. */
export function tooManyFor(provider: Provider, tools: Signature[]): Signature[] {
  const surplus = tools.length - (MOST_TOOLS[provider] ?? Number.POSITIVE_INFINITY);
  return surplus > 0 ? tools.filter(({ parameters }) => parameters).slice(-surplus) : [];
}
