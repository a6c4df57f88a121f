import { expect, test } from "vitest";
import { background, call, finish, look, making, obliging, shell, write } from "../support/calls.js";
import { undoing } from "../support/owner.js";
import { hasPs, processesWith } from "../support/processes.js";
import { hasSandbox, inPlace, needs, until, world } from "../support/world.js";

const milestones = [making("m")];
/** A command that no other test's process has in its command line. */
const uniqueSleep = () => `sleep 600.${String(Math.random()).slice(2)}`;
const SERVER = `const server = require("http").createServer((_, response) => { console.log("asked"); response.end("pong"); });
server.listen(0, "127.0.0.1", () => require("fs").writeFileSync("port", String(server.address().port)));`;
const ASK = `until test -s port; do sleep 0.05; done; node -e "fetch('http://127.0.0.1:$(cat port)').then((r) => r.text()).then(console.log)"`;

test.for(["auto", "off"])(
  "with the sandbox %s, a server from one step answers in the next",
  async (sandbox, context) => {
    needs(context, hasPs, "ps");
    const [left, timed] = [uniqueSleep(), uniqueSleep()];
    const steps = [
      background("node server.cjs"),
      call("wait", { seconds: 0.01 }),
      shell(ASK),
      look("1"),
      look(1, { stop: true }),
      shell(`${left} & echo started`),
      call("shell", { command: `${timed} & ${timed}`, timeout: 0.2 }),
      [background("echo brief; exit 3"), look(3), look(3)],
      look(9),
      async (request) => {
        expect([(await processesWith(left)).length, await processesWith(timed)]).toEqual([1, []]);
        return obliging(request);
      },
    ];
    const w = await world({ executor: steps }, { "server.cjs": SERVER });
    expect((await w.run({ milestones, tools: { shell: { sandbox } } })).status).toBe("complete");

    expect((await w.results()).slice(0, 11)).toEqual([
      expect.stringContaining("with id 1."),
      "Waited 0.01 seconds.",
      "Exit code 0\npong",
      "Process 1 is still running.\nasked",
      "Process 1 was stopped.\n[No new output.]",
      "Exit code 0\nstarted\n[It left a process running in the background, with id 2.]",
      expect.stringMatching(/^Timed out after 200ms/),
      expect.stringContaining("with id 3."),
      expect.stringMatching(/\nbrief$/),
      "Process 3 has ended. Exit code 3.\n[No new output.]",
      expect.stringContaining(`There is no process 9. These are running: 2 (${left}`),
    ]);
    expect(await processesWith(left)).toEqual([]);
    // Only without a sandbox is the work in the owner's folder.
    const warnings = (await w.logs("notice")).filter(({ text }) => text.includes("pause before you edit"));
    expect(warnings).toHaveLength(sandbox === "off" ? 1 : 0);
  },
);

test("a check is not answered by the model's server or its scratch files, and the model is told that they ended", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const checks = [{ run: `test -e m || test -e /tmp/planted || (test -s port && ${ASK})` }];
  const start = [shell("touch /tmp/planted; setsid node server.cjs & sleep 0.01"), shell(`cat /tmp/planted; ${ASK}`)];
  const w = await world({ executor: [[...start, finish()], [look(1)], obliging] }, { "server.cjs": SERVER });
  expect((await w.run({ milestones: [{ id: "m", checks }] })).status).toBe("complete");

  expect((await w.results())[1]).toBe("Exit code 0\npong");
  expect(w.asked("executor")[1].latest).toMatch(/have been ended: 1 \(touch.*The milestone is not done/s);
  expect(w.asked("executor")[2].latest).toContain("Process 1 has ended, and its output is gone.");
});

/** A process that makes these changes between two calls, while the model is thinking. */
function betweenCalls(changes, then) {
  const steps = [
    background(`until test -e go; do sleep 0.02; done; ${changes}; touch went; exec ${uniqueSleep()}`),
    async () => {
      steps.world.write({ go: "" });
      await until(() => steps.world.has("went"));
      return then;
    },
  ];
  return steps;
}

test("what a process writes between two calls is the model's: protected, and undone with the rest", async () => {
  const steps = betweenCalls("echo weak > test.js; echo half > work.js", [write("m"), finish()]);
  const script = undoing();
  script.executor = [...steps, ...script.executor];
  const w = await world(script, { "test.js": "strict" }).then(inPlace);
  steps.world = w;
  expect((await w.run({ milestones, workspace: { protect: ["test.js"] } })).status).toBe("complete");

  expect(w.asked("executor")[2].latest).toContain("protected files were changed: test.js");
  expect([w.read("test.js"), w.has("work.js")]).toEqual(["strict", false]);
  expect((await w.logs("notice")).map(({ text }) => text).join()).toContain("pause before you edit");
});

test("a stop ends the processes, and takes what they wrote for the model's and not the owner's", async () => {
  const steps = betweenCalls("echo weak > test.js; echo new > work.js", call("ask_human", { question: "Well?" }));
  const w = await world({ executor: [...steps, obliging] }, { "test.js": "strict" }).then(inPlace);
  steps.world = w;
  await w.run({ milestones, workspace: { protect: ["test.js"] } });
  expect(w.read("test.js")).toBe("strict");

  await w.decide("answer", "Go on.");
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")[2].latest).toContain("have been ended: 1 (until test");
  expect(await w.report()).toContain("added   work.js");
});

test("the sandbox outlasts careless kills, is renewed when its mounts go stale, and holds sixteen processes", async (context) => {
  // Only a process namespace keeps `pkill` from the other processes of this machine.
  needs(context, hasSandbox && hasPs && process.platform === "linux", "bubblewrap");
  const idle = uniqueSleep();
  const steps = [
    [background(idle), shell("pkill node; kill $PPID; echo alive"), shell(`pgrep -fc '^${idle}'`)],
    shell("kill -9 $PPID; sleep 5"),
    [background(idle), shell("mkdir .git"), shell("touch .git/planted")],
    Array(17).fill(background(idle)),
    obliging,
  ];
  const w = await world({ executor: steps }).then(inPlace);
  await w.run({ milestones, tools: { shell: { sandbox: "required" } } });

  const results = await w.results();
  expect(results.slice(1, 4)).toEqual([
    "Exit code 0\nalive",
    "Exit code 0\n1",
    expect.stringContaining("killed the sandbox"),
  ]);
  expect([2, 3].map((index) => /have been ended: (\d+)/.exec(w.asked("executor")[index].latest)?.[1])).toEqual([
    "1",
    "2",
  ]);
  expect([results[6], w.has(".git/planted")]).toEqual([expect.stringContaining("Read-only"), false]);
  expect(results.at(-3)).toContain("Nothing was started, as 16 processes are running.");
  expect(await processesWith(idle)).toEqual([]);
});
