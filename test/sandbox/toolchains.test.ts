import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { policyFor } from "../../src/sandbox/policy.js";
import { seatbelt } from "../../src/sandbox/seatbelt.js";
import { withoutCredentials } from "../../src/sandbox/toolchains/settings.js";
import { homeWith } from "../support/folders.js";
import { holds } from "../support/property.js";
import { hasSandbox, needs, scratch } from "../support/world.js";

/* The shapes in which tools lie in a home folder, with shell scripts for the tools. */

beforeEach((context) => needs(context, hasSandbox, "a sandbox"));

test("no value that stands under a credential's name or in a URL's login is left in settings", () => {
  const forms = [
    (secret) => `//a.example/:_authToken=${secret}`,
    (secret) => `[global]\r\nindex-url = https://me:${secret}@a.example/simple`,
    (secret) => `[registry]\ntoken = "${secret}"`,
    (secret) => `npmRegistries:\n  a.example:\n    npmAuthIdent: ${secret}`,
    (secret) => `password:\n  ${secret}`,
    (secret) => `# was ${secret}`,
    (secret) => `<settings><servers><server><id>a</id><password>${secret}</password></server></servers></settings>`,
  ];
  holds(fc.constantFrom(...forms), fc.stringMatching(/^Z[A-Za-z0-9_+=-]{8,30}$/), (form, secret) => {
    expect(withoutCredentials(form(secret))).not.toContain(secret);
  });
});

test("the profile for macOS denies hidden files and the machine's own ports by the names that outrank its allowances", () => {
  const home = homeWith({});
  const policy = policyFor(parseJob({ goal: "x" }).tools.shell, scratch(), scratch(), { HOME: home });
  const mounts = { caches: [], replacements: new Map(), masks: { entries: ["held"] } };
  const argv = seatbelt(policy, mounts, { home, network: false, takenPorts: [5432] });
  const name = argv.find((word) => word.endsWith("/held")).split("=")[0];
  const rules = argv.at(-1).split("\n");
  expect(rules.findLast((rule) => rule.includes("file-read-data"))).toMatch(
    new RegExp(`^\\(deny file-read-data .*"${name}"`),
  );
  expect(rules).toContain('(deny network-outbound (remote ip "localhost:5432"))');
});
