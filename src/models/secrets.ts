import type { Env } from "../base/environment.js";
import { signInSecrets } from "../base/sign-ins.js";
import { modelConfigsOf } from "../job/executors.js";
import type { Problem } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { KEY_VARIABLES } from "./providers.js";

/** Shorter values are placeholders such as "none" or "ollama", and redacting those would garble ordinary text. */
export const MIN_SECRET_CHARS = 8;

/** The variables that hold Longhaul's own credentials, whichever provider the job uses. */
export function secretVariables(job: Job): string[] {
  const named = modelConfigsOf(job).flatMap(({ config }) => config.api_key_env ?? []);
  return [...new Set([...KEY_VARIABLES, "LONGHAUL_DATABASE_URL", "LONGHAUL_API_TOKEN", ...named])];
}

/** The variables that hold a hook's address and headers. */
export const notifyVariables = ({ notify }: Job): string[] => [
  ...(notify?.url?.startsWith("$") ? [notify.url.slice(1)] : []),
  ...Object.values(notify?.headers ?? {}),
];

export const FORGE_VARIABLES = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"];

/**
 * Returns a function that redacts the credentials of Longhaul, MCP servers, hooks and the forge. They can appear in
 * text when the model reads a `.env` file or a provider echoes a key.
 */
export function redactor(job: Job, env: Env): (text: string) => string {
  const servers = Object.values(job.mcp).flatMap(({ env: named, api_key_env, headers = {} }) => [
    ...named.filter((name) => /KEY|TOKEN|SECRET|PASSWORD/i.test(name)),
    ...(api_key_env ? [api_key_env] : []),
    ...Object.values(headers),
  ]);
  const variables = [...secretVariables(job), ...servers, ...notifyVariables(job), ...FORGE_VARIABLES].map((name) => ({
    name,
    value: env[name]?.trim() ?? "",
  }));
  const signIns = Object.values(job.mcp)
    .flatMap(({ url }) => (url ? signInSecrets(env, url) : []))
    .map((value) => ({ name: "sign-in", value }));
  const secrets = [...variables, ...signIns].filter(({ value }) => value.length >= MIN_SECRET_CHARS);
  return (text) => secrets.reduce((rest, { name, value }) => rest.replaceAll(value, `[secret ${name}]`), text);
}

/** Finds the redaction placeholders in a text whose names `isSecret` accepts. */
export function placeholdersIn(text: string, isSecret: (name: string) => boolean): string[] {
  return [...text.matchAll(/\[secret (\w+)\]/g)]
    .filter(([, name = ""]) => isSecret(name))
    .map(([placeholder]) => placeholder);
}

export const shownSecret = (name: string): Problem => ({
  path: ["tools", "shell", "env"],
  message: `${name} is one of Longhaul's own secrets, and commands may not see it`,
});
