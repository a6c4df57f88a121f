import { timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { cors } from "hono/cors";
import { digest } from "../base/text.js";
import { refuse } from "./backend.js";

export const STUDIO = "https://smith.langchain.com";
const STUDIOS = [STUDIO, "https://eu.smith.langchain.com"];
const MAX_BODY_BYTES = 2_000_000;

/**
 * The rest of the content policy is in the page. If the page could be framed, another site could steer a click onto
 * "Approve".
 */
const PAGE_HEADERS = { "content-security-policy": "frame-ancestors 'none'", "cache-control": "no-cache" };

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);

const matches = (given: string | undefined, token: string) =>
  given !== undefined && timingSafeEqual(Buffer.from(digest(given)), Buffer.from(digest(token)));

/**
 * Guards the server, since whoever can start a run can run commands. With a token, only its holders are admitted.
 * Without a token, any program on this machine is admitted, but no web page: a page cannot hide its Origin, and DNS
 * rebinding to 127.0.0.1 shows in the Host header.
 */
export function access(token: string | undefined, origins: string[], page: string): MiddlewareHandler[] {
  const admitted = [...STUDIOS, ...origins];

  const checkHostAndOrigin: MiddlewareHandler = async (c, next) => {
    const { host, hostname } = new URL(c.req.url);
    const origin = c.req.header("origin");
    if (!token && !isLoopback(hostname))
      refuse(403, "Without LONGHAUL_API_TOKEN, this server answers only to localhost.");
    if (!token && origin !== undefined && origin !== `http://${host}` && !admitted.includes(origin)) {
      refuse(403, "This origin is not allowed. The operator can allow it with --allow-origin.");
    }
    await next();
    // A browser asks this before it lets a public page, such as Studio, reach a private address.
    if (c.req.header("access-control-request-private-network") && admitted.includes(origin ?? "")) {
      c.header("access-control-allow-private-network", "true");
    }
  };

  const onlyWithToken: MiddlewareHandler = async (c, next) => {
    const bearer = /^bearer +(.*)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    const known = !token || matches(c.req.header("x-api-key"), token) || matches(bearer, token);
    if (!known && c.req.path !== "/ok") c.header("www-authenticate", "Bearer");
    // A browser cannot send the token when it loads the page. The page holds no data, and asks for the token.
    if (c.req.path === "/" && c.req.method === "GET") return c.html(page, known ? 200 : 401, PAGE_HEADERS);
    if (known || c.req.path === "/ok") return next();
    refuse(401, "Send the server's LONGHAUL_API_TOKEN, as x-api-key or as a bearer token.");
  };

  return [
    checkHostAndOrigin,
    cors({
      origin: admitted,
      exposeHeaders: ["content-location", "location", "x-pagination-total", "x-pagination-next"],
    }),
    onlyWithToken,
    bodyLimit({
      maxSize: MAX_BODY_BYTES,
      onError: (c) => c.json({ detail: "A request's body may have at most 2 MB." }, 413, { connection: "close" }),
    }),
  ];
}
