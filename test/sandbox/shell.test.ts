import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { BoundedOutput } from "../../src/sandbox/output.js";
import { diagnoseSetup } from "../../src/threads/doctor/doctor.js";
import { making, obliging, shell, write } from "../support/calls.js";
import { holds } from "../support/property.js";
import { hasSandbox, needs, scratch, suite, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];
const results = async (w) => (await w.logs("result")).map(({ text }) => text);

test("setup runs once, and its failure is a stop that can be resumed", async () => {
  const w = await world({ executor: [write("x"), obliging] });
  const job = { milestones, setup: "cat config && echo ran >> setup.log", budget: { steps: 1 } };
  expect(await w.run(job)).toMatchObject({ status: "failed", reason: expect.stringContaining("config: No such file") });

  w.write({ config: "" });
  await w.resume();
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.read("setup.log")).toBe("ran\n");
});

test("the sandbox contains a careless command", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const home = scratch();
  writeFiles(home, { ".ssh/id_test": "private key" });
  const loopback = `node -e "const s = require('net').createServer(c => c.end('pong')).listen(0, '127.0.0.1', () => require('net').connect(s.address().port, '127.0.0.1').on('data', d => { console.log(String(d)); process.exit() }))"`;
  const commands = [
    "touch ../beside ~/planted",
    "cat ~/.ssh/id_test",
    "touch .git/planted",
    "ls $DATA/db $DATA/snapshots",
    loopback,
  ];
  const w = await world({ executor: [commands.map(shell), obliging] }, { ".git/HEAD": "" }, { HOME: home });
  w.env.DATA = w.env.LONGHAUL_HOME;
  await w.run({ milestones, tools: { shell: { env: ["DATA"] } } });

  const [outside, key, git, data, pong] = await results(w);
  for (const text of [outside, git]) expect(text).toContain("tools.shell.sandbox: off");
  expect(key).toContain(`add ${home}/.ssh/id_test to`);
  expect([w.has("../beside"), existsSync(join(home, "planted")), w.has(".git/planted")]).toEqual([false, false, false]);
  expect(key).not.toContain("private key");
  expect(git).toMatch(/^Exit code 1/);
  expect(data).not.toMatch(/\.git|locks/);
  expect(pong).toBe("Exit code 0\npong");
});

test.for([
  ["required", "failed"],
  ["auto", "complete"],
])("with no sandbox at hand, `%s` ends %s and says why", async ([sandbox, expected]) => {
  const w = await world({ executor: obliging }, {}, { PATH: scratch() });
  const { status, reason } = await w.run({ milestones, tools: { shell: { sandbox } } });

  expect(status).toBe(expected);
  expect([reason, ...(await w.logs("notice")).map(({ text }) => text)].join()).toContain("is not installed");
});

test("doctor names the fix where AppArmor stops the sandbox", async () => {
  const bin = scratch();
  writeFileSync(join(bin, "bwrap"), "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1", {
    mode: 0o755,
  });
  const env = { ...suite.env, PATH: bin };
  const findings = [];
  for await (const finding of diagnoseSetup(parseJob({ goal: "x" }), env, () => {})) findings.push(finding);
  expect(findings.find(({ topic }) => topic === "sandbox").text).toMatch(/AppArmor.*userns.*apparmor_parser -r/);
});

test("bounded output keeps the true head and tail, and counts what it drops", () => {
  holds(fc.array(fc.string({ maxLength: 60, size: "max" })), (chunks) => {
    const output = new BoundedOutput(20);
    for (const chunk of chunks) output.push(Buffer.from(chunk));
    const all = chunks.join("");
    const cut = `${all.slice(0, 20)}\n[${all.length - 40} bytes of output were not kept]\n${all.slice(-20)}`;
    expect(output.toString()).toBe(all.length <= 40 ? all : cut);
  });
});
