// Jobs that race and then improve a number, run by the built CLI, which is killed at seeded random moments.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../../dist/testing/index.js";
import { processesWith, seededDelays, startCli } from "./killing.js";

const ROUNDS = 4;
const STEPS = 150;
const finish = { name: "finish_milestone" };
const shell = (command) => ({ name: "shell", args: { command } });

/** Each racer leaves a file of its own, and two of the three can pass. Every other round makes the number worse. */
function executor({ milestone, body, text }) {
  if (milestone === "shrink") {
    const round = Number(/This is round (\d+)/.exec(text)[1]);
    return [shell(round % 2 ? `echo ${100 - round} > number` : "echo 500 > number; touch worse"), finish];
  }
  const isFirst = !body.messages.some(({ role }) => role === "assistant");
  if (isFirst) return shell(`touch ${milestone}-${body.model}`);
  return body.model === "hopeless" ? finish : [shell(`echo ${body.model} > ${milestone}`), finish];
}

export async function killStrategies({ root, env: given, kills, seed }) {
  const model = await scriptedModel({ executor: (request) => sleep(20).then(() => executor(request)) });
  const delays = seededDelays(seed, 4 * kills, 1200);
  const totals = { inRaces: 0, inRounds: 0, jobs: 0 };
  const faults = { overruns: 0, losersFiles: 0, wrongBest: 0, strayProcesses: 0, strayCopies: 0 };
  const wantsMore = () => totals.inRaces + totals.inRounds < kills;

  while (wantsMore()) {
    const folder = join(root, `job-${totals.jobs++}`);
    mkdirSync(folder);
    writeFileSync(join(folder, "number"), "100");
    const milestones = [
      ...["one", "two"].map((id) => ({ id, race: ["a", "b", "hopeless"], checks: [{ file: id }] })),
      { id: "shrink", minimize: { run: "cat number", rounds: ROUNDS } },
    ];
    writeFileSync(
      `${folder}.json`,
      JSON.stringify({
        goal: "Race, and shrink.",
        workspace: { path: folder },
        milestones,
        budget: { tokens: "100M", steps: STEPS },
      }),
    );
    model.requests.length = 0;

    let ended;
    do {
      const run = startCli(["run", `${folder}.json`, "--name", folder, "--json"], { ...given, ...model.env });
      let isDoomed = !wantsMore();
      for await (const line of run.iterable({ from: "stderr" })) {
        if (!isDoomed && line.startsWith("Thread")) void sleep(delays.pop() ?? 1200).then(() => run.kill("SIGKILL"));
        isDoomed ||= line.startsWith("Thread");
      }
      ended = await run;
      if (ended.signal === "SIGKILL") totals[model.requests.at(-1)?.milestone === "shrink" ? "inRounds" : "inRaces"]++;
    } while (ended.signal === "SIGKILL");
    if (ended.exitCode !== 0)
      throw new Error(`A run ended with exit code ${ended.exitCode}:\n${ended.stdout}${ended.stderr}`);

    const read = (path) => readFileSync(join(folder, path), "utf8").trim();
    const wanted = ["number", "one", "two", `one-${read("one")}`, `two-${read("two")}`];
    faults.losersFiles += readdirSync(folder).filter((name) => !wanted.includes(name)).length;
    faults.wrongBest += Number(read("number") !== String(101 - ROUNDS));
    const billed = model.requests.reduce(
      (sum, { body }) => sum + JSON.stringify([body.messages, body.tools]).length / 4,
      0,
    );
    const { spent, steps } = JSON.parse(ended.stdout);
    faults.overruns += Number(billed > spent.tokens || steps > STEPS);
  }
  await model.close();
  const copies = join(given.LONGHAUL_HOME, "items");
  faults.strayCopies = existsSync(copies) ? readdirSync(copies).length : 0;
  faults.strayProcesses = (await processesWith(root, copies)).length;
  return { totals, faults };
}
