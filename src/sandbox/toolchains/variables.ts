import { isAbsolute } from "node:path";
import type { Env } from "../../base/environment.js";
import { isAboutCredentials, withoutLogins } from "./settings.js";
import { CERTIFICATE_VARIABLES, TOOLCHAINS } from "./table.js";

const PROXY = /^(https?|all|no)_proxy$/i;
/** Matches variables that tell a tool where its files are. */
const LOCATION = /^(?!LONGHAUL_|GIT_).*_(HOME|ROOT|DIR|PREFIX|INSTALL)$/;

/** Whether the owner's proxy needs a login. Commands then go through Longhaul's proxy, and never see the login. */
export const proxyHasLogin = (env: Env): boolean =>
  Object.entries(env).some(([name, value = ""]) => PROXY.test(name) && value.includes("@"));

/**
 * What a build expects to find in its environment, and no credential.
 * @param isThere Whether commands find anything at or under a path.
 */
export function buildVariables(
  env: Env,
  hasProxy: boolean,
  isThere: (path: string) => boolean,
): Record<string, string> {
  const isWanted = (name: string, value: string) =>
    /^(CI|LANGUAGE|LC_\w+)$/.test(name) ||
    CERTIFICATE_VARIABLES.includes(name) ||
    (hasProxy && PROXY.test(name)) ||
    (LOCATION.test(name) && isAbsolute(value) && isThere(value)) ||
    TOOLCHAINS.some(({ variables }) => variables?.test(name) && (isAbsolute(value) || !isAboutCredentials(value)));
  const wanted = Object.entries(env).flatMap(([name, value]) =>
    value !== undefined && isWanted(name, value) ? [[name, withoutLogins(value)]] : [],
  );
  // Without CI, many test runners watch for changes and never end.
  const defaults = {
    CI: "true",
    TERM: "dumb",
    npm_config_update_notifier: "false",
    YARN_ENABLE_IMMUTABLE_INSTALLS: "false",
  };
  return { ...defaults, ...Object.fromEntries(wanted) };
}
