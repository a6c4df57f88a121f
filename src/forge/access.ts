import { execa } from "execa";
import type { Env } from "../base/environment.js";
import { UsageError } from "../base/errors.js";
import { FORGE_VARIABLES } from "../models/secrets.js";

/** Where a repository is on GitHub, and the token for it. */
export interface Access {
  api: string;
  /** The host of its web pages and of its git URLs. */
  host: string;
  /** As `owner/name`. */
  repository: string;
  token: string;
}

/** Reads `https://host/owner/name.git`, `ssh://git@host:22/owner/name` and `git@host:owner/name.git`. */
export function readRemoteUrl(url: string): { host: string; repository: string } | undefined {
  const asUrl = url.includes("://") ? url : url.replace(/^([^/:]+):\/?/, "ssh://$1/");
  if (!URL.canParse(asUrl)) return undefined;
  const { protocol, host, hostname, pathname } = new URL(asUrl);
  const repository = /^\/([\w.-]+\/[\w.-]+?)(\.git)?\/?$/.exec(pathname)?.[1];
  const name = (protocol === "https:" ? host : hostname)
    .toLowerCase()
    .replace(/^(ssh|www)\.github\.com$/, "github.com");
  return repository && name ? { host: name, repository } : undefined;
}

const isGitHubsOwn = (host: string) => host === "github.com" || host.endsWith(".ghe.com");

export async function findAccess(originUrl: string, env: Env): Promise<Access> {
  const origin = readRemoteUrl(originUrl);
  const repository = env.GITHUB_REPOSITORY?.trim() || origin?.repository;
  const given = env.GITHUB_API_URL?.trim().replace(/\/+$/, "");
  if (given && !/^https?:\/\/[^/]/.test(given)) throw new UsageError("GITHUB_API_URL must be an http(s) URL.");
  const host = given ? new URL(given).host.replace(/^api\./, "") : origin?.host;
  if (!host || !repository || !/^[\w.-]+\/[\w.-]+$/.test(repository))
    throw new UsageError(
      "The remote `origin` names no repository on GitHub. Set GITHUB_API_URL, and GITHUB_REPOSITORY as owner/name.",
    );

  // The origin may be on another service altogether, which must not be sent a token for github.com.
  const isNamed = given || isGitHubsOwn(host) || env.GH_HOST === host;
  const variables = isNamed ? FORGE_VARIABLES : [];
  const token = variables.map((name) => env[name]?.trim()).find(Boolean) ?? (await askGh(host, env));
  if (!token) {
    const variable = isNamed ? "GH_TOKEN" : `GH_TOKEN and, if that is a GitHub Enterprise Server, GH_HOST=${host}`;
    throw new UsageError(`There is no token for ${host}. Sign in with \`gh auth login\`, or set ${variable}.`);
  }
  const api = given || (isGitHubsOwn(host) ? `https://api.${host}` : `https://${host}/api/v3`);
  return { api, host, repository, token };
}

/** Asks `gh` for a stored login. Enterprise token variables are removed, as `gh` would return them for any host. */
async function askGh(host: string, env: Env): Promise<string> {
  const { GH_ENTERPRISE_TOKEN: _gh, GITHUB_ENTERPRISE_TOKEN: _github, ...rest } = env;
  const options = { env: rest, extendEnv: false, reject: false, timeout: 20_000 };
  const { failed, stdout } = await execa("gh", ["auth", "token", "--hostname", host], options);
  return failed ? "" : stdout.trim();
}
