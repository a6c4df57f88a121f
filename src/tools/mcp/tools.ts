import type { Env } from "../../base/environment.js";
import { messageOf, Stop } from "../../base/errors.js";
import { nearest, oneLine } from "../../base/text.js";
import type { Job, McpToolConfig } from "../../job/schema.js";
import { type Args, type Attempt, type OutsideTool, schemaFromJson } from "../action.js";
import { aliasOf } from "../portable-schema.js";
import { type Listed, readListed } from "./listing.js";
import { McpServer } from "./server.js";
import { asText, fillTemplate } from "./template.js";

export interface Connected {
  tools: OutsideTool[];
  /** For the owner: the tools that cannot be used, and why. */
  problems: string[];
  close(): Promise<void>;
}

interface Unusable {
  name: string;
  why: string;
}

/** Starts a job's MCP servers, and gives the tools that it allows. */
export async function connectServers(job: Job, env: Env, signal?: AbortSignal): Promise<Connected> {
  const servers = Object.entries(job.mcp).map(([name, config]) => new McpServer(name, config, env));
  const close = async () => void (await Promise.all(servers.map((server) => server.close())));
  try {
    const tools: OutsideTool[] = [];
    const problems: string[] = [];
    for (const server of servers) {
      const listed = await server.list(signal);
      const { usable, unusable } = sortOut(listed.tools);
      tools.push(...allowedTools(server, usable, unusable));
      for (const { name, why } of unusable)
        problems.push(`The MCP server ${server.name} has a tool that is left out, ${oneLine(`${name}: ${why}`, 300)}`);
      if (!listed.whole)
        problems.push(
          `The MCP server ${server.name} has too long a list of tools. Those after the first ${listed.tools.length} are left out.`,
        );
    }
    return { tools, problems, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function sortOut(given: unknown[]): { usable: Listed[]; unusable: Unusable[] } {
  const usable = new Map<string, Listed>();
  const unusable: Unusable[] = [];
  for (const each of given) {
    try {
      const tool = readListed(each);
      if (usable.has(tool.name)) throw new Error("it is listed twice, and the first counts");
      usable.set(tool.name, tool);
    } catch (error) {
      unusable.push({ name: Object(each).name ?? "without a name", why: messageOf(error) });
    }
  }
  return { usable: [...usable.values()], unusable };
}

function allowedTools(server: McpServer, listed: Listed[], unusable: Unusable[]): OutsideTool[] {
  const find = (name: string) => {
    const found = listed.find((tool) => tool.name === name);
    if (found) return found;
    const why = unusable.find((tool) => tool.name === name)?.why;
    if (why) throw new Stop("failed", `The tool "${name}" of the MCP server ${server.name} cannot be used: ${why}.`);
    const names = listed.map((tool) => tool.name);
    throw new Stop("failed", `The MCP server ${server.name} has no tool "${name}".${nearest(name, names)}`);
  };
  const allowed = server.config.tools;
  if (!allowed) return listed.map((tool) => adapt(server, tool, {}, find));
  return Object.entries(allowed).map(([name, config]) => {
    for (const other of [config.undo, config.reconcile]) if (other) find(other.tool);
    return adapt(server, find(name), config, find);
  });
}

function adapt(server: McpServer, listed: Listed, config: McpToolConfig, find: (name: string) => Listed): OutsideTool {
  const { key, pass_key_as: keyArgument, reconcile, undo } = config;
  const schema = withoutArgument(listed.inputSchema, keyArgument);
  const { $schema: _, ...parameters } = schema;
  const signature = {
    name: modelName(`${server.name}__${listed.name}`),
    description: oneLine(listed.description, 1024),
    parameters,
    // A value that the model gives for the key argument is dropped before the call is compared with earlier calls.
    schema: schemaFromJson(schema).transform(({ [keyArgument ?? ""]: _ignored, ...args }) => args),
  };
  const effect = effectOf(listed, config);
  if (effect === "read" || effect === "workspace") {
    const method = effect === "read" ? "read" : "call";
    return { ...signature, effect, run: (args, { signal }) => server[method](listed, args, signal) };
  }

  const keyed = (args: Args, attempt: Attempt) => (keyArgument ? { ...args, [keyArgument]: attempt.key } : args);
  const callOther = async (other: NonNullable<typeof undo>, values: Args, attempt: Attempt) => {
    const args = fillTemplate(other.args, { key: attempt.key, ...keyed(values, attempt) }) as Args;
    const answer = await server.call(find(other.tool), args, attempt.signal);
    if (!answer.ok) throw new Error(answer.text);
    return answer;
  };
  return {
    ...signature,
    effect,
    approve: config.approve ?? effect === "irreversible",
    idempotent: keyArgument !== undefined,
    businessKey: key === undefined ? undefined : (args) => asText(fillTemplate(key, args)),
    perform: (args, attempt) => server.call(listed, keyed(args, attempt), attempt.signal),
    reconcile:
      reconcile &&
      (async (args, attempt) => {
        const answer = await callOther(reconcile, args, attempt);
        const found = (answer.data as { found?: unknown } | null)?.found;
        if (typeof found !== "boolean") throw new Error(`${reconcile.tool} did not answer { "found": true | false }`);
        return found ? answer : undefined;
      }),
    undo: undo && (async (args, result, attempt) => void (await callOther(undo, { ...args, result }, attempt))),
  };
}

/** The server's hint that a tool only reads counts only if the job says nothing about the tool. */
function effectOf(listed: Listed, config: McpToolConfig): NonNullable<McpToolConfig["effect"]> {
  if (config.effect) return config.effect;
  if (config.undo) return "reversible";
  const readOnly = listed.readOnly && Object.keys(config).length === 0;
  return readOnly ? "read" : "irreversible";
}

function withoutArgument(schema: Listed["inputSchema"], name: string | undefined): Record<string, unknown> {
  const { [name ?? ""]: _hidden, ...properties } = schema.properties ?? {};
  return { ...schema, properties, required: schema.required?.filter((each) => each !== name) ?? [] };
}

/** Aliases a tool name that providers would refuse. They accept up to 64 letters, digits, - and _. */
function modelName(name: string): string {
  return /^[\w-]{1,64}$/.test(name) ? name : aliasOf(name);
}
