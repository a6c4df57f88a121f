import { resolve } from "node:path";
import envPaths from "env-paths";

export type Env = Readonly<Record<string, string | undefined>>;

/** `scriptedModel` sets this variable. Where it is set, `sandbox: auto` goes on without a sandbox. */
export const SCRIPTED_MODEL_VARIABLE = "LONGHAUL_SCRIPTED_MODEL";

/** Where the embedded database, snapshots and private workspaces live. */
export function homeFolder(env: Env): string {
  return resolve(env.LONGHAUL_HOME || envPaths("longhaul", { suffix: "" }).data);
}

/** What any program needs in order to run, and nothing that is secret. */
const BASIC = `PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
  VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR JAVA_HOME GOROOT RUSTUP_HOME`.split(/\s+/);

/** The environment of a command or an MCP server: the basic variables, and those that the job names. */
export function childEnv(env: Env, named: readonly string[]): Record<string, string> {
  return Object.fromEntries([...BASIC, ...named].flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}
