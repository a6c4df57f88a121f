import {
  extractWWWAuthenticateParams,
  type FetchLike,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { Env } from "../../base/environment.js";
import { readSignIn, signInFile } from "../../base/sign-ins.js";
import type { McpConfig } from "../../job/schema.js";
import { ToolBlocked } from "../action.js";
import { patientFetch } from "./fetch.js";
import { noteChallenge, renewTokens } from "./oauth/tokens.js";

type Endpoint = Pick<McpConfig, "api_key_env" | "headers"> & { name: string; url: string };

/** The transport to a server at a URL. It sends the job's own token if there is one, and else the owner's sign-in. */
export function httpTransport(server: Endpoint, env: Env): StreamableHTTPClientTransport {
  const headers = headersOf(server, env);
  const tokenVariable = headerVariables(server).authorization ?? server.api_key_env;
  return new StreamableHTTPClientTransport(new URL(server.url), {
    requestInit: { headers, redirect: "error" },
    fetch: tokenVariable ? fetchWithFixedToken(server, tokenVariable, env) : fetchWithSignIn(server, env),
  });
}

const headerVariables = ({ headers = {} }: Endpoint): Record<string, string> =>
  Object.fromEntries(Object.entries(headers).map(([header, variable]) => [header.toLowerCase(), variable]));

function headersOf(server: Endpoint, env: Env): Record<string, string> {
  const read = (variable: string) => {
    const value = env[variable]?.trim();
    if (!value) throw new Error(`${variable} is not set`);
    return value;
  };
  const named = Object.entries(headerVariables(server)).map(([header, variable]) => [header, read(variable)]);
  const bearer = server.api_key_env && { authorization: `Bearer ${read(server.api_key_env)}` };
  return { ...bearer, ...Object.fromEntries(named) };
}

function fetchWithFixedToken({ name }: Endpoint, variable: string, env: Env): FetchLike {
  return async (url, init) => {
    const response = await patientFetch(env)(url, init);
    if (!asksForCredentials(response)) return response;
    await response.body?.cancel();
    throw new ToolBlocked(
      `The MCP server ${name} refused the token in ${variable} (HTTP ${response.status}). Put a token that it accepts there.`,
    );
  };
}

/**
 * The SDK's `authProvider` is not used here. On a 401 it would register with whatever authorization server the reply
 * names, with nobody there to sign in, and calls that run side by side would each spend the same refresh token.
 */
function fetchWithSignIn({ name, url: address }: Endpoint, env: Env): FetchLike {
  const file = signInFile(env, address);
  return async (url, init) => {
    const send = (token: string | undefined) => {
      const headers = new Headers(init?.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      return patientFetch(env)(url, { ...init, headers });
    };
    const token = readSignIn(file).grant?.tokens.access_token;
    let response = await send(token);
    if (!asksForCredentials(response)) return response;
    await response.body?.cancel();

    const renewed = response.status === 401 && token && (await renewTokens(file, token, env));
    if (renewed) {
      response = await send(renewed);
      if (!asksForCredentials(response)) return response;
      await response.body?.cancel();
    }
    const { scope, resourceMetadataUrl } = extractWWWAuthenticateParams(response);
    // A GET only opens a stream of notifications, which Longhaul can do without.
    if (init?.method === "POST") await noteChallenge(file, { scope, resourceMetadataUrl: resourceMetadataUrl?.href });
    const cause = response.status === 403 ? "needs more permissions" : `asks you to sign in${token ? " again" : ""}`;
    throw new ToolBlocked(
      `The MCP server ${name} ${cause}. To sign in, run \`longhaul doctor JOB\` with the job's file, in a terminal on ` +
        `the machine that runs the job. If the server takes a fixed token instead, name its variable in mcp.${name}.api_key_env.`,
    );
  };
}

const asksForCredentials = (response: Response) =>
  response.status === 401 ||
  (response.status === 403 && extractWWWAuthenticateParams(response).error === "insufficient_scope");
