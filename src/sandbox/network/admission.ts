import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { BlockList, isIP, isIPv6, type LookupFunction } from "node:net";
import { networkInterfaces } from "node:os";
import type { Env } from "../../base/environment.js";
import { allowance, entryFor, hostsIn, type Target, withoutBrackets } from "../../job/hosts.js";
import { howToAllow } from "../how-to-allow.js";

/* Decides whether a connection may be made, and how. The sandbox's proxy and `fetch` both ask here. */

export class RefusedHost extends Error {
  constructor(target: Target, why = "is not among the allowed hosts") {
    const entry = entryFor(target);
    super(`${entry} ${why}. ${howToAllow(entry, "network")}.`);
  }
}

/** A connection goes either through the owner's own proxy, or straight to the addresses that `lookup` gives. */
export type Route = { upstream: string; lookup?: undefined } | { upstream?: undefined; lookup: LookupFunction };

/**
 * Throws `RefusedHost` for a target that the job does not allow. The name is resolved once, here, so that it cannot
 * lead somewhere else by the time of the connection.
 */
export async function admit(network: boolean | string[], target: Target, secure: boolean, env: Env): Promise<Route> {
  const allowed = network === true ? "by_name" : allowance(hostsIn(network), target);
  if (!allowed) throw new RefusedHost(target);
  const upstream = upstreamFor(target, secure, env);
  // Behind a proxy, a name may resolve only at the proxy.
  const addresses = await (upstream ? resolve(target.host).catch(() => []) : resolve(target.host));
  const near = allowed === "by_pattern" ? addresses.find(({ address }) => isNearby(address)) : undefined;
  if (near) {
    const why = `leads to ${near.address}, which is this machine or link-local, so a *. pattern does not allow it`;
    throw new RefusedHost(target, why);
  }
  return upstream ? { upstream } : { lookup: answering(addresses) };
}

/** Names under `localhost` mean loopback (RFC 6761), whether or not the system's resolver knows that. */
function resolve(host: string): Promise<LookupAddress[]> {
  return lookup(host.endsWith(".localhost") ? "localhost" : withoutBrackets(host), { all: true });
}

const answering =
  (addresses: LookupAddress[]): LookupFunction =>
  (_host, { all }, answer) =>
    all ? answer(null, addresses) : answer(null, addresses[0]?.address ?? "", addresses[0]?.family);

const familyOf = (address: string) => (isIPv6(address) ? "ipv6" : "ipv4");

/** Loopback, link-local, the unspecified address that leads to loopback, and AWS's metadata service over IPv6. */
const NEARBY = ["127.0.0.0/8", "0.0.0.0/8", "169.254.0.0/16", "::/127", "fe80::/10", "fd00:ec2::/32"];

/** Whether an address is this machine's own or link-local, where clouds hand out credentials. */
export function isNearby(address: string): boolean {
  const nearby = new BlockList();
  for (const [start = "", bits] of NEARBY.map((range) => range.split("/")))
    nearby.addSubnet(start, Number(bits), familyOf(start));
  for (const own of Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []))
    nearby.addAddress(own.address, familyOf(own.address));
  return nearby.check(address, familyOf(address));
}

/** The proxy that the owner's HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose. */
function upstreamFor({ host, port }: Target, secure: boolean, env: Env): string | undefined {
  const read = (name: string) => env[name.toLowerCase()] || env[name] || undefined;
  const exempt = `localhost,127.0.0.1,[::1],${read("NO_PROXY") ?? ""}`.toLowerCase().split(/[\s,]+/);
  const isExempt = exempt.some((entry) => {
    const domain = entry.replace(/^\*?\./, "").replace(`:${port}`, "");
    return entry === "*" || isInRange(withoutBrackets(host), entry) || `.${host}`.endsWith(`.${domain}`);
  });
  const proxy = isExempt ? undefined : ((secure ? read("HTTPS_PROXY") : undefined) ?? read("HTTP_PROXY"));
  return proxy && (proxy.includes("://") ? proxy : `http://${proxy}`);
}

/** Whether an address lies in a range such as `10.0.0.0/8`. */
function isInRange(address: string, range: string): boolean {
  const [, start = "", bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  if (!isIP(address) || !isIP(start) || Number(bits) > (isIPv6(start) ? 128 : 32)) return false;
  const list = new BlockList();
  list.addSubnet(start, Number(bits), familyOf(start));
  return list.check(address, familyOf(address));
}
