import { dirname } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { executablePath as chromium } from "../support/browser.js";
import { background, finish, making, obliging, read, shell, write } from "../support/calls.js";
import { hasPs, processesWith, runs } from "../support/processes.js";
import { registry } from "../support/registry.js";
import { picturesSent } from "../support/web.js";
import { gate, hasSandbox, inPlace, needs, until, world } from "../support/world.js";

const PYTHON = process.env.LONGHAUL_TEST_PYTHON ?? "python3";
const SERVER = `const page = '<body style="background: #00f">' + require("greeting");
const server = require("http").createServer((_, response) => response.writeHead(404, { "content-type": "text/html" }).end(page));
server.listen(0, "127.0.0.1", () => console.log("http://localhost:" + server.address().port));`;
const ADDRESS = "$(until grep http server.log; do sleep 0.1; done)";

test("a job installs a package, is refused a host, looks at its dev server, is killed, resumes and completes", async (context) => {
  needs(context, hasSandbox && hasPs && chromium && (await runs("curl", "--version")), "a sandbox, curl or Chromium");
  const [allowed, other] = [await registry(), await registry("127.0.0.2")];
  const mark = `dev-server-${process.pid}-${allowed.port}`;
  const serve = `node server.cjs ${mark} > server.log`;
  const killNow = gate();
  const executor = [
    shell(`npm install --no-audit --registry ${allowed.url} greeting`),
    shell(`npm view --registry ${other.url} greeting`),
    [
      write("server.cjs", SERVER),
      background(serve),
      background(`setsid node -e 'setInterval(() => {}, 1000)' ${mark}`),
    ],
    shell(`${chromium} --headless --no-sandbox --window-size=640,480 --screenshot=shot.png ${ADDRESS} 2>/dev/null`),
    read("shot.png"),
    () => new Promise(() => killNow.open()),
    [shell("rm shot.png server.log"), background(serve), shell(`curl -s ${ADDRESS}`)],
    finish(),
  ];
  const w = await world({ executor }, { ".gitignore": "node_modules\n*.log\n", "package.json": "{}" });
  const checks = [{ run: `test -f server.cjs && rm -f server.log && (${serve} &) && curl -s ${ADDRESS} | grep sorry` }];
  const child = w.cli([...w.runArgs({ milestones: [{ id: "page", checks }] }), "--allow-host", allowed.host]);
  await Promise.race([killNow.opened, child.then(({ stderr }) => expect.fail(stderr))]);

  const [installed, refused] = await w.results();
  expect([installed, refused, other.asked]).toEqual([
    expect.stringContaining("added 1 package"),
    // npm would try again for over a minute after any status but a refusal.
    expect.stringMatching(`E403[^]*add ${other.host} to`),
    [],
  ]);
  const [picture] = picturesSent(w.asked("executor")[5]);
  expect((await sharp(picture).stats()).dominant).toEqual({ r: 8, g: 8, b: 248 });
  expect((await processesWith(mark)).length).toBeGreaterThanOrEqual(2);
  child.kill("SIGKILL");
  await until(async () => (await processesWith(mark)).length === 0);

  expect((await w.cli(["resume", w.name])).exitCode).toBe(0);
  const resumed = w.asked("executor")[6];
  expect([resumed.latest, picturesSent(resumed)]).toEqual([
    expect.stringContaining("have been ended: 1 (node"),
    [picture],
  ]);
  expect((await w.results()).at(-2)).toContain("Not found, sorry");
  expect([await processesWith(mark), await processesWith(w.folder)]).toEqual([[], []]);
  w.model.assertFollowed();
});

test("pip and git use the proxy with no set-up", async (context) => {
  needs(context, hasSandbox && (await runs(PYTHON, "-m", "pip", "--version")), "a sandbox or pip");
  const { url, port } = await registry("127.0.0.2");
  const commands = [
    `${PYTHON} -m pip install -q --disable-pip-version-check --target lib --index-url ${url}/simple greeting && ls lib`,
    `git clone -q ${url}/greeting.git /tmp/clone && git -C /tmp/clone log --format=%s`,
  ];
  const w = await world(
    { executor: [commands.map(shell), obliging] },
    {},
    { PATH: `${dirname(PYTHON)}:${process.env.PATH}` },
  );
  await w.run({ milestones: [making("m")], tools: { shell: { network: [`127.0.0.2:${port}`] } } });
  expect((await w.results()).slice(0, 2)).toEqual([expect.stringContaining("greeting.py"), "Exit code 0\nHello"]);
});

test.for(["auto", "off"])(
  "with the sandbox %s, kill -9 ends a process, and what it wrote after the last step is not taken for the owner's",
  async (sandbox, context) => {
    needs(context, hasPs, "ps");
    const idle = `sleep 600.${process.pid}${sandbox.length}`;
    const executor = [
      background(`until test -e go; do sleep 0.02; done; echo weak > test.js; exec ${idle}`),
      () => new Promise(() => w.write({ go: "" })),
      obliging,
    ];
    const w = await world({ executor }, { "test.js": "strict" }).then(inPlace);
    const job = { milestones: [making("m")], workspace: { protect: ["test.js"] }, tools: { shell: { sandbox } } };
    const child = w.cli(w.runArgs(job));
    await until(() => w.read("test.js") === "weak\n");
    child.kill("SIGKILL");
    await until(async () => (await processesWith(idle)).length === 0);

    expect([(await w.resume()).status, w.read("test.js")]).toEqual(["complete", "strict"]);
  },
);

test("after Ctrl-C in a command that wrote an ignored file, the owner and the model get the truth and its output", async () => {
  const executor = [shell("echo half way; echo row > data.db; touch begun; sleep 600"), obliging];
  const w = await world({ executor }, { ".gitignore": "*.db" }).then(inPlace);
  const child = w.cli(w.runArgs({ milestones: [making("m")], tools: { shell: { network: true } } }).slice(0, -1));
  await until(() => w.has("begun"));
  child.kill("SIGINT");
  expect((await child).stderr).toMatch(/files that git ignores may stay.*half way/s);

  await w.resume();
  expect([w.has("begun"), w.has("data.db")]).toEqual([false, true]);
  expect(w.asked("executor")[1].latest).toMatch(/files that git ignores may still be there.*so far:\nhalf way/s);
});
