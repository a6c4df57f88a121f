import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { OAuthClientInformationMixed, OAuthDiscoveryState, OAuthTokens } from "@modelcontextprotocol/client";
import { type Env, homeFolder } from "./environment.js";
import { replaceFile } from "./files.js";
import { digest, parseJson } from "./text.js";

/* The OAuth sign-ins of MCP servers. Each has a file that only its owner can read, and none is in the database. */

/** What an authorization server gave, with all that is needed to renew it. */
export interface OAuthGrant {
  tokens: OAuthTokens;
  client: OAuthClientInformationMixed;
  discovery: OAuthDiscoveryState;
}

/** What a server asked for when it refused a request. */
export interface Challenge {
  scope?: string;
  resourceMetadataUrl?: string;
}

export interface SignIn {
  grant?: OAuthGrant;
  /** Kept until the owner signs in, because a server may ask only when a certain tool is called. */
  challenge?: Challenge;
}

/** A sign-in belongs to one exact address, so a job cannot have its tokens sent anywhere else. */
export const signInFile = (env: Env, url: string): string => join(homeFolder(env), "sign-ins", `${digest(url)}.json`);

/** A file that is missing or damaged counts as not being signed in. */
export function readSignIn(file: string): SignIn {
  return existsSync(file) ? Object(parseJson(readFileSync(file, "utf8"))) : {};
}

export function writeSignIn(file: string, signIn: SignIn): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  replaceFile(file, JSON.stringify(signIn), { mode: 0o600, flush: true });
}

export function signInSecrets(env: Env, url: string): string[] {
  const { tokens, client } = readSignIn(signInFile(env, url)).grant ?? {};
  return [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret].flatMap(
    (secret) => secret ?? [],
  );
}
