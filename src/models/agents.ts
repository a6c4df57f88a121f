import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Env } from "../base/environment.js";
import { readJsonFile } from "../base/files.js";
import { foldersAbove } from "../base/paths.js";
import type { AgentConfig, AgentName } from "../job/agent.js";
import type { Provider } from "../job/models.js";
import { PROVIDERS } from "./providers.js";
/* The coding agents that Longhaul knows by name. Any other ACP agent gets only its provider's usual variables. */

/** The gateway's address and key, which an agent is given in place of its provider's. */
export interface Access {
  url: string;
  key: string;
  provider: Provider;
  /** Undefined if the agent is to choose. */
  model: string | undefined;
  /** A folder for its settings and its sessions, which lasts as long as the thread. */
  home: string;
}

export interface Preset {
  command: string[];
  /** The npm package that has the command. */
  package: string;
  /** The provider whose protocol the agent speaks. Undefined if the agent speaks all of them. */
  provider?: Provider;
  variables(access: Access): Record<string, string | undefined>;
  /** The ACP method by which the agent signs in with the key, if it must be told. */
  authenticate?: string;
  /** The ACP mode in which the agent works. */
  mode?: string;
  /** What the agent needs to use the user's own login: its files in the home folder, and its hosts. */
  login: { paths: string[]; hosts: string[]; variables?: Record<string, string> };
}

const ANTHROPIC_HOSTS = ["api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"];
const OPENAI_HOSTS = ["api.openai.com", "auth.openai.com", "chatgpt.com"];
const GOOGLE_HOSTS = ["cloudcode-pa", "generativelanguage", "oauth2"].map((name) => `${name}.googleapis.com`);

/** Codex's own sandbox cannot start inside Longhaul's. */
const CODEX_MODE = { INITIAL_AGENT_MODE: "agent-full-access", NO_BROWSER: "1" };
const GEMINI_MODE = { GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true", NO_BROWSER: "true" };

const OPENCODE_PROVIDERS: Record<Provider, { npm: string; path: string }> = {
  openai: { npm: "@ai-sdk/openai", path: "" },
  "openai-compatible": { npm: "@ai-sdk/openai-compatible", path: "" },
  ollama: { npm: "@ai-sdk/openai-compatible", path: "" },
  anthropic: { npm: "@ai-sdk/anthropic", path: "/v1" },
  google: { npm: "@ai-sdk/google", path: "/v1beta" },
};

export const PRESETS: Record<AgentName, Preset> = {
  claude: {
    command: ["claude-agent-acp"],
    package: "@agentclientprotocol/claude-agent-acp",
    provider: "anthropic",
    variables: ({ model, home }) => ({
      ANTHROPIC_MODEL: model,
      CLAUDE_CONFIG_DIR: home,
      // Claude would otherwise list the job's tools only when it searches for them.
      ENABLE_TOOL_SEARCH: "false",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
    // Claude's automatic mode pays a model to judge each command, which the sandbox makes unnecessary.
    mode: "default",
    login: { paths: [".claude", ".claude.json"], hosts: ANTHROPIC_HOSTS },
  },
  codex: {
    command: ["codex-acp"],
    package: "@agentclientprotocol/codex-acp",
    provider: "openai",
    variables: ({ url, model, home }) => ({
      ...CODEX_MODE,
      CODEX_HOME: home,
      MODEL_PROVIDER: "longhaul",
      CODEX_CONFIG: JSON.stringify({
        model,
        web_search: "disabled",
        model_providers: {
          longhaul: { name: "Longhaul", base_url: url, env_key: "OPENAI_API_KEY", wire_api: "responses" },
        },
      }),
    }),
    authenticate: "api-key",
    login: { paths: [".codex"], hosts: OPENAI_HOSTS, variables: CODEX_MODE },
  },
  gemini: {
    command: ["gemini", "--acp"],
    package: "@google/gemini-cli",
    provider: "google",
    variables: ({ model, home }) => ({ ...GEMINI_MODE, GEMINI_MODEL: model, GEMINI_CLI_HOME: home }),
    authenticate: "gemini-api-key",
    login: { paths: [".gemini"], hosts: GOOGLE_HOSTS, variables: GEMINI_MODE },
  },
  opencode: {
    command: ["opencode", "acp"],
    package: "opencode-ai",
    variables({ url, key, provider, model = "", home }) {
      const { npm, path } = OPENCODE_PROVIDERS[provider];
      const longhaul = { npm, options: { baseURL: url + path, apiKey: key }, models: { [model]: {} } };
      return {
        OPENCODE_CONFIG_CONTENT: JSON.stringify({
          model: `longhaul/${model}`,
          enabled_providers: ["longhaul"],
          provider: { longhaul },
        }),
        OPENCODE_DISABLE_MODELS_FETCH: "1",
        OPENCODE_DISABLE_AUTOUPDATE: "1",
        XDG_DATA_HOME: home,
      };
    },
    login: {
      paths: [".local/share/opencode", ".config/opencode"],
      hosts: [...ANTHROPIC_HOSTS, ...OPENAI_HOSTS, ...GOOGLE_HOSTS, "opencode.ai", "models.dev"],
    },
  },
};

export const presetOf = ({ name }: AgentConfig): Preset | undefined => name && PRESETS[name];

export const commandOf = (agent: AgentConfig): string[] => agent.command ?? presetOf(agent)?.command ?? [];

/** The environment that points an agent at the gateway. */
export function variablesFor(agent: AgentConfig, access: Access): Record<string, string> {
  const { addressVariables, keyVariables } = PROVIDERS[access.provider === "ollama" ? "openai" : access.provider];
  const usual = [
    ...addressVariables.map((name) => [name, access.url]),
    ...keyVariables.map((name) => [name, access.key]),
  ];
  const own = Object.entries(presetOf(agent)?.variables(access) ?? {}).filter(([, value]) => value !== undefined);
  return Object.fromEntries([...usual, ...own]);
}

export function findProgram(program: string, env: Env): string | undefined {
  if (program.includes("/")) return program;
  const folders = (env.PATH ?? "").split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

/** Returns why the agent cannot start on this machine, if it cannot, with the command that fixes that. */
export function whyAgentIsMissing(agent: AgentConfig, env: Env): string | undefined {
  const [program = ""] = commandOf(agent);
  const path = findProgram(program, env);
  const install = presetOf(agent) && `npm install --global ${presetOf(agent)?.package}`;
  if (!path || (isAbsolute(path) && !existsSync(path)))
    return `${program} is not installed.${install ? ` To install it: ${install}` : ""}`;
  if (!install || !isAbsolute(path)) return undefined;

  const manifests = foldersAbove(realpathSync(path)).map((folder) => `${folder}/package.json`);
  const { engines } = readJsonFile<{ engines?: { node?: string } }>(manifests.findLast(existsSync) ?? "") ?? {};
  const needed = Number(/^>=\s*(\d+)/.exec(engines?.node ?? "")?.[1] ?? 0);
  const node = needed > 0 && findProgram("node", env);
  const found = node && spawnSync(node, ["--version"], { encoding: "utf8" }).stdout?.trim();
  if (!found || Number.parseInt(found.slice(1), 10) >= needed) return undefined;
  return `${program} needs Node ${needed} or later, and the one on PATH is ${found}. Put a newer one first on PATH, as with: nvm install ${needed} && ${install}`;
}
