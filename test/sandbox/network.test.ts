import { networkInterfaces } from "node:os";
import fc from "fast-check";
import { expect, test } from "vitest";
import { allowance, readHostEntry } from "../../src/job/hosts.js";
import { parseJob } from "../../src/job/parse.js";
import { explain } from "../../src/sandbox/explain.js";
import { isNearby } from "../../src/sandbox/network/admission.js";
import { View } from "../../src/sandbox/toolchains/view.js";
import { making, obliging, shell } from "../support/calls.js";
import { runs } from "../support/processes.js";
import { holds } from "../support/property.js";
import { serving } from "../support/web.js";
import { hasSandbox, needs, world } from "../support/world.js";

const hasCurl = await runs("curl", "--version");
const networkOf = (network) => parseJob({ goal: "x", tools: { shell: { network } } }).tools.shell.network;

test("hosts are read as people type them", () => {
  const written = [" PyPI.org. ", "https://pypi.org/", "*.Example.com:8443", "[::1]:80", "bücher.example"];
  expect(networkOf(written)).toEqual(["pypi.org", "*.example.com:8443", "[::1]:80", "xn--bcher-kva.example"]);
  expect(["Yes", "off", "pypi.org", []].map(networkOf)).toEqual([true, false, ["pypi.org"], false]);
  for (const bad of ["*", "a.org, b.org", "a.*.org", "*.0.0.1", "a.org:99999", "me@a.org", ""])
    expect(() => readHostEntry(bad), bad).toThrow("is not one host");
});

test("an entry allows its own host or the names under it, on its own port, and no look-alike", () => {
  holds(fc.domain(), fc.stringMatching(/^[a-z]{1,8}$/), (host, label) => {
    const allows = (entry, name, port = 443) => allowance([entry], { host: name, port });
    expect([allows(host, host), allows(`${host}:443`, host)]).toEqual(["by_name", "by_name"]);
    expect(allows(`*.${host}`, `${label}.${host}`)).toBe("by_pattern");
    expect([
      allows(host, `${label}.${host}`),
      allows(`*.${host}`, host),
      allows(`*.${host}`, `a.${label}${host}`),
      allows(`${host}:443`, host, 444),
    ]).toEqual(Array(4).fill(undefined));
  });
});

// These addresses are only classified. Nothing connects to them.
test("this machine's and link-local addresses count as nearby, however they are spelled", () => {
  const own = Object.values(networkInterfaces()).flatMap((list) => list.map(({ address }) => address));
  const nearby = ["127.9.9.9", "0.0.0.0", "169.254.1.1", "::1", "::", "fe80::1", "::ffff:127.0.0.1", "::ffff:a9fe:101"];
  expect([...own, ...nearby].filter((address) => !isNearby(address))).toEqual([]);
  expect(["203.0.113.7", "2001:db8::1"].filter(isNearby)).toEqual([]);
});

test("with no network, the host that a program could not find is named with the key that allows it", () => {
  const launch = { config: { network: false }, policy: { shownAt: "/w", view: new View("/h", [], ["/w"]) } };
  for (const output of ["curl: (6) Could not resolve host: a.example", "reason: getaddrinfo EAI_AGAIN a.example"])
    expect(explain("get", { exitCode: 1, output }, launch).join()).toContain("add a.example to `tools.shell.network`");
});

test("commands and checks reach the allowed hosts and no others, and each refusal says how to allow it", async (context) => {
  needs(context, hasSandbox && hasCurl, "a sandbox or curl");
  const hello = { "*": ["text/plain", "hello"] };
  const [allowed, byName, other, far] = await Promise.all(
    [1, 1, 1, 2].map((last) => serving(hello, `127.0.0.${last}`)),
  );
  const commands = [
    `curl -sS ${allowed.url}`,
    `curl -sS --noproxy '*' ${allowed.url}`,
    `curl -sS --proxytunnel http://registry.localhost:${byName.port}`,
    `curl -sS ${other.url}`,
    `curl -sS --fail ${far.url}`,
    `curl -sS --noproxy '*' ${far.url}`,
    `curl -sS http://rebound.localhost:${other.port}`,
  ];
  const w = await world({ executor: [commands.map(shell), obliging] });
  const network = [allowed.host, `registry.localhost:${byName.port}`, "*.localhost"];
  const done_when = [{ run: `curl -sS --fail ${allowed.url} && ! curl --fail ${far.url}` }];
  expect((await w.run({ milestones: [making("m")], done_when, tools: { shell: { network } } })).status).toBe(
    "complete",
  );

  const hints = [other.host, far.host, `rebound.localhost:${other.port}`].map((host) => `add ${host} to`);
  expect((await w.results()).slice(0, commands.length)).toEqual([
    ...Array(3).fill("Exit code 0\nhello"),
    expect.stringMatching(`^Exit code 5\\d[^]*${hints[0]}`),
    expect.stringMatching(`^Exit code 22[^]*${hints[1]}`),
    expect.stringMatching(/^Exit code 7/),
    expect.stringContaining("which is this machine or link-local"),
  ]);
  expect([other.asked, far.asked]).toEqual([[], []]);
  expect((await w.logs("notice")).map(({ text }) => text)).toEqual(hints.map((flag) => expect.stringContaining(flag)));
});

test("the owner's own proxy is used, and without a sandbox the owner is told that the list does not bind", async (context) => {
  needs(context, hasCurl, "curl");
  const upstream = await serving({ "*": ["text/plain", "by proxy"] });
  const target = await serving({}, "127.0.0.2");
  const w = await world({ executor: [shell(`curl -sS ${target.url}/a`), obliging] }, {}, { HTTP_PROXY: upstream.url });
  await w.run({ milestones: [making("m")], tools: { shell: { network: [target.host], sandbox: "off" } } });

  expect([(await w.results())[0], upstream.asked]).toEqual(["Exit code 0\nby proxy", [`${target.url}/a`]]);
  expect((await w.logs("notice"))[0].text).toContain("Without a sandbox, the list of hosts binds only");
});
