import { linkSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { finish, making, obliging, shell } from "../support/calls.js";
import { homeWith } from "../support/folders.js";
import { CREDENTIALS, contentsOf } from "../support/home.js";
import { doing, each, itemOf } from "../support/items.js";
import { missingFor, TOOLCHAINS, tryToolchain } from "../support/toolchains.js";
import { serving } from "../support/web.js";
import { hasSandbox, inPlace, needs, scratch, suite, world } from "../support/world.js";

/* The shapes in which tools lie in a home folder, with shell scripts for the tools. The last tests use real ones. */

beforeEach((context) => needs(context, hasSandbox, "a sandbox"));

const milestones = [making("m")];
const script = (text) => `#!/bin/sh\n${text}\n`;

const envOf = (home, ...folders) => ({
  HOME: home,
  PATH: [...folders.map((folder) => join(home, folder)), process.env.PATH].join(":"),
});

/** What these commands print, one after the other. */
async function outputsOf(commands, env, keys = {}, files = {}) {
  const w = await world({ executor: [commands.map(shell), obliging] }, files, env);
  expect((await w.run({ milestones, ...keys })).status).toBe("complete");
  return (await w.results()).slice(0, commands.length).map((text) => text.replace("Exit code 0\n", ""));
}

test("programs run from shims, conda, a virtual environment, a link and a wrapper", async () => {
  const fromLib = script('cat "$(dirname "$(readlink -f "$0")")/../lib/word"');
  const home = homeWith(
    {
      ".nodenv/shims/shimmed": script('exec "$HOME/.nodenv/versions/$(cat ~/.nodenv/version)/bin/shimmed"'),
      ".nodenv/version": "20",
      ".nodenv/versions/20/bin/shimmed": script("echo shim"),
      ".asdf/shims/pinned": script("cut -d' ' -f2 ~/.tool-versions"),
      ".tool-versions": "pinned 1.2",
      "miniconda3/bin/snake": script('cat "$(dirname "$0")/../ssl/word"'),
      "miniconda3/conda-meta/history": "",
      "miniconda3/ssl/word": "conda",
      ".venv/pyvenv.cfg": "",
      "pythons/3.12/bin/based": fromLib,
      "pythons/3.12/lib/word": "venv",
      "opt/tool-1.0/bin/linked": fromLib,
      "opt/tool-1.0/lib/word": "link",
      ".local/bin/wrapped": script('exec "$HOME/apps/inner/bin/inner"'),
      "apps/inner/bin/inner": fromLib,
      "apps/inner/lib/word": "wrapper",
    },
    {
      ".venv/bin/based": "../../pythons/3.12/bin/based",
      ".local/bin/linked": "../../opt/now/bin/linked",
      "opt/now": "tool-1.0",
    },
  );
  const env = envOf(home, ".nodenv/shims", ".asdf/shims", "miniconda3/bin", ".venv/bin", ".local/bin");
  const outputs = await outputsOf(["shimmed", "pinned", "snake", "based", "linked", "wrapped"], env);
  expect(outputs).toEqual(["shim", "1.2", "conda", "venv", "link", "wrapper"]);
});

test("a project on PATH lends its programs and nothing else, and no tool's folder shows a credential", async () => {
  const home = homeWith({
    ...CREDENTIALS,
    "code/app/bin/tool": script("echo app"),
    "code/app/.env": "MADE-UP",
    "code/app/lib/source": "MADE-UP",
    "code/flat/flat": script("echo flat"),
    "code/flat/notes": "MADE-UP",
    ".fly/bin/fly": script("echo fly"),
    ".fly/config.yml": "MADE-UP",
    ".local/bin/local": script("echo local"),
    ".local/share/keyrings/login": "MADE-UP",
    ".cache/huggingface/token": "MADE-UP",
    "miniconda3/bin/conda": script(""),
    "miniconda3/conda-meta/history": "",
    "miniconda3/.condarc": "channels:\n  - https://conda.example/t/MADE-UP/own\n",
    ".cargo/bin/cargo": script(""),
  });
  const folders = ["code/app/bin", "code/flat", ".fly/bin", ".local/bin", "miniconda3/bin", ".cargo/bin", "."];
  const files = { "package.json": "{}", "pom.xml": "", "environment.yml": "" };
  const commands = ["tool; flat; fly; ~/.local/bin/local", "grep -rl MADE-UP ~; env | grep MADE-UP; cat ~/.npmrc"];
  const env = { ...envOf(home, ...folders), NPM_TOKEN: "MADE-UP", PIP_INDEX_URL: "https://me:MADE-UP@index.example" };
  expect(await outputsOf(commands, env, {}, files)).toEqual([
    "app\nflat\nfly\nlocal",
    "registry=https://packages.example/",
  ]);
});

const GO = { "go/pkg/mod/cache/download/old": "owner's", "go/pkg/mod/example.com/old/a.go": "owner's" };
const MODULES = "~/go/pkg/mod";

test("a cache is warm, keeps what setup and commands add through checks and resumes, and stays the owner's", async () => {
  const home = homeWith(GO);
  const before = await contentsOf(home);
  const changing = shell(`cd ${MODULES}; cat cache/download/old; echo ours > cache/download/old; touch cache/new`);
  const w = await world({ executor: [changing, obliging] }, { "go.mod": "" }, envOf(home));
  const done_when = [{ run: `cd ${MODULES}/cache; test -e new -a -e by-setup && grep ours download/old` }];
  await w.run({ milestones, done_when, setup: `touch ${MODULES}/cache/by-setup`, budget: { steps: 1 } });

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect([(await w.results())[0], await contentsOf(home)]).toEqual(["Exit code 0\nowner's", before]);
});

test("a pass does not rest on a patch to a cached module, nor on one to the active environment", async () => {
  const home = homeWith({ ...GO, ".venv/pyvenv.cfg": "", ".venv/bin/python": script(""), ".venv/lib/a.py": "owner's" });
  const patched = [`${MODULES}/example.com/old/a.go`, "~/.venv/lib/a.py"];
  const executor = [[shell(`echo patched | tee ${patched.join(" ")}; cat ${patched.join(" ")}`), finish()]];
  const w = await world({ executor }, { "go.mod": "", "setup.py": "" }, envOf(home, ".venv/bin"));
  const checks = patched.map((path) => ({ run: `grep patched ${path}` }));
  await w.run({ milestones: [{ id: "m", checks }], budget: { attempts: 1, replans: 0 } });
  expect((await w.results())[0]).toBe("Exit code 0\npatched\npatched\npatched");
  expect([await w.logs("check_failed"), await w.logs("check_passed")]).toMatchObject([{ length: 2 }, { length: 0 }]);
});

test("what parallel items fetch reaches their parent's checks", async () => {
  const executor = (request) => [shell(`mkdir ${MODULES}/cache/download/${itemOf(request)}`), ...doing(request)];
  const w = await world({ executor }, { "go.mod": "" }, envOf(homeWith(GO)));
  const done_when = [{ run: `cd ${MODULES}/cache/download; test -d 1 -a -d 2 -a -d 3 -a -e old` }];
  expect((await w.run({ milestones: [each(3, { parallel: 2 })], done_when })).status).toBe("complete");
});

test("a tool that is in no table has its cache warm, and keeps what it puts in its own folder", async () => {
  const home = homeWith({
    "bin/rare": script("cat ~/.cache/rare/warm ~/.rare/fetched && ! cat ~/.rare/login"),
    ".cache/rare/warm": "warm",
    ".rare/login": "MADE-UP",
  });
  const w = await world({ executor: [[shell("touch ~/.rare/fetched"), finish()]] }, {}, envOf(home, "bin"));
  expect((await w.run({ milestones: [{ id: "m", checks: [{ run: "rare test" }] }] })).status).toBe("complete");
});

test("where overlays cannot be mounted, a cache is copied", async () => {
  const refusing = script(
    'case "$*" in *--cap-add*) exit 1;; esac; PATH=$(echo "$PATH" | cut -d: -f2-) exec bwrap "$@"',
  );
  const home = homeWith({ ...GO, "bin/bwrap": refusing });
  const before = await contentsOf(home);
  const commands = [
    `cd ${MODULES}; cat cache/download/old; rm -r cache; grep -c "overlay.*lowerdir=0" /proc/mounts || true`,
  ];
  expect(await outputsOf(commands, envOf(home, "bin"), {}, { "go.mod": "" })).toEqual(["owner's0"]);
  expect(await contentsOf(home)).toBe(before);
});

test("in place, a write to a package that is a hard link leaves the owner's store alone", async () => {
  const home = homeWith({ "store/file": "owner's" });
  const w = await world({ executor: [shell("echo more >> node_modules/a/file"), obliging] }, {}, envOf(home)).then(
    inPlace,
  );
  mkdirSync(join(w.folder, "node_modules/a"), { recursive: true });
  linkSync(join(home, "store/file"), join(w.folder, "node_modules/a/file"));
  await w.run({ milestones });
  expect(readFileSync(join(home, "store/file"), "utf8")).toBe("owner's");
});

test("a link that a command leaves in the cache does not lead a later sandbox's mounts out of it", async () => {
  const home = homeWith({ ".cache/node/corepack/a": "", "private/a": "" });
  const before = await contentsOf(home);
  const planting = shell(`cd ~/.cache; mv node moved; ln -s /oldroot${home}/private node`);
  const w = await world({ executor: [planting, obliging] }, {}, envOf(home));
  const { status } = await w.run({ milestones, done_when: [{ run: "test -e ~/.cache/node/corepack/a" }] });
  expect([status, await contentsOf(home)]).toEqual(["complete", before]);
});

test("commands get CI, the locale and the owner's certificates, and never a private key", async () => {
  const certificate = "-----BEGIN CERTIFICATE-----";
  const home = homeWith({
    "certs/ca.pem": certificate,
    "certs/both.pem": `${certificate}\n-----BEGIN PRIVATE KEY-----`,
  });
  const env = {
    ...envOf(home),
    LC_TIME: "C",
    SSL_CERT_DIR: join(home, "certs"),
    CURL_CA_BUNDLE: join(home, "certs/ca.pem"),
  };
  const commands = ["echo $CI $LC_TIME", "ls $SSL_CERT_DIR; wc -c < $CURL_CA_BUNDLE"];
  expect(await outputsOf(commands, env)).toEqual(["true C", `ca.pem\n${certificate.length}`]);
  expect(await outputsOf(["echo $CI"], { CI: "false" })).toEqual(["false"]);
});

test.for(["", "me:MADE-UP@"])(
  "setup and commands with the network use the proxy %s…, with its exceptions",
  async (login) => {
    const logins = [];
    const proxy = await serving({
      "*"(response, { headers }) {
        logins.push(headers["proxy-authorization"]);
        response.end("by proxy");
      },
    });
    const [far, exempt] = [
      await serving({}, "127.0.0.2"),
      await serving({ "*": ["text/plain", "direct"] }, "127.0.0.3"),
    ];
    const env = { http_proxy: `http://${login}${proxy.host}`, no_proxy: "127.0.0.3" };
    const keys = { setup: `curl -s ${far.url} > fetched`, tools: { shell: { network: true } } };
    const commands = ["cat fetched", `curl -s ${far.url}`, `curl -s ${exempt.url}`, "env | grep -c MADE-UP || true"];
    expect(await outputsOf(commands, env, keys)).toEqual(["by proxy", "by proxy", "direct", "0"]);
    expect(logins).toEqual(Array(2).fill(login ? `Basic ${btoa("me:MADE-UP")}` : undefined));
  },
);

test("a program that the owner's check names by its path runs with its environment, and the model cannot name another", async () => {
  const tool = script('cat "$(dirname "$0")/../lib/word"');
  const environment = (name) => ({
    [`${name}/pyvenv.cfg`]: "",
    [`${name}/bin/tool`]: tool,
    [`${name}/lib/word`]: name,
  });
  const home = homeWith({ ...environment("named"), ...environment("other") });
  const done_when = [{ run: "~/named/bin/tool && test -f m" }];
  const outputs = await outputsOf(["~/named/bin/tool", "~/other/bin/tool"], envOf(home), { done_when });
  expect(outputs).toEqual(["named", expect.stringContaining("The sandbox hides")]);
});

/* bench/toolchains.js tries them all. */

test.for(["pnpm", "uv", "pip in ~/.venv", "Go"])(
  "with %s, a job adds a dependency from a warm cache, reads no credential, and leaves the home folder as it was",
  { timeout: 300_000 },
  async (name, context) => {
    const missing = hasSandbox ? missingFor(TOOLCHAINS[name]) : "a sandbox";
    needs(context, !missing, missing);
    const { log, ...result } = await tryToolchain(TOOLCHAINS[name], scratch(), {
      Longhaul,
      scriptedModel,
      env: suite.env,
    });
    expect(result, log).toEqual({ status: "complete", credentialsRead: "", homeIsUnchanged: true, fetchedAgain: [] });
  },
);
