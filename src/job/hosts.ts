import { isIP } from "node:net";

/* The hosts that a job may reach: `HOST` or `HOST:PORT`, with `*.` allowed in front, or a socket as `unix:PATH`. */

export interface Target {
  /** As a URL spells it: in lower case, and an IPv6 address in brackets. */
  host: string;
  port: number;
}

export const SOCKET = "unix:";
const ENTRY = /^(\*\.)?(\[[\da-f:.]+\]|[^\s:/@*?#,\\[\]]+)(?::(\d{1,5}))?$/i;

/** Normalizes a host's spelling. `EXAMPLE.com.` is `example.com`, and `0x7f.1` is `127.0.0.1`. */
export const canonicalHost = (host: string): string => new URL(`http://${host}`).hostname.replace(/\.$/, "");

export const withoutBrackets = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

const isAddress = (host: string) => isIP(withoutBrackets(host)) !== 0;

export function partsOfEntry(entry: string): { wildcard: boolean; host: string; port?: number } {
  const [, star, host = "", port] = ENTRY.exec(entry) ?? [];
  return { wildcard: star !== undefined, host, port: port === undefined ? undefined : Number(port) };
}

/** Reads an entry as people type it. A pasted address of a whole site, such as `https://pypi.org/`, means its host. */
export function readHostEntry(written: string): string {
  const socket = /^unix:(?:\/\/)?(.+)$/i.exec(written.trim())?.[1];
  if (socket) return SOCKET + socket;
  const { wildcard, host, port } = partsOfEntry(written.trim().replace(/^https?:\/\/(.*?)\/?$/i, "$1"));
  const isValid = URL.canParse(`http://${host}`) && (port === undefined || (port > 0 && port < 65_536));
  if (!isValid || (wildcard && isAddress(canonicalHost(host)))) {
    throw new Error(
      `"${written}" is not one host. Write it like pypi.org, *.example.com or localhost:4873, with no path, or a socket like unix:/run/db.sock. To allow all hosts, turn the network on`,
    );
  }
  return `${wildcard ? "*." : ""}${canonicalHost(host)}${port === undefined ? "" : `:${port}`}`;
}

/** Says how a list allows a target, if it does. `*.example.com` covers subdomains, but not `example.com` itself. */
export function allowance(entries: string[], target: Target): "by_name" | "by_pattern" | undefined {
  const candidates = entries.map(partsOfEntry).filter(({ port }) => port === undefined || port === target.port);
  if (candidates.some(({ wildcard, host }) => !wildcard && host === target.host)) return "by_name";
  const matches = candidates.some(({ wildcard, host }) => wildcard && target.host.endsWith(`.${host}`));
  return matches && !isAddress(target.host) ? "by_pattern" : undefined;
}

/** The entry that would allow a target. Ports 80 and 443 are left out. */
export const entryFor = ({ host, port }: Target): string => (port === 80 || port === 443 ? host : `${host}:${port}`);

export const hostsIn = (network: boolean | string[]): string[] =>
  Array.isArray(network) ? network.filter((entry) => !entry.startsWith(SOCKET)) : [];

export const socketsIn = (network: boolean | string[]): string[] =>
  Array.isArray(network)
    ? network.flatMap((entry) => (entry.startsWith(SOCKET) ? entry.slice(SOCKET.length) : []))
    : [];
