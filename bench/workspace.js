// What a step costs in a small repository and in a large one, and what it stores of a large file. The model is scripted
// and instant; all else is real.
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { openDatabase } from "../dist/db/open.js";
import { instantModel, makeFiles, median, round, schemaBytes, startAgent } from "./harness.js";

const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const env = { ...process.env, LONGHAUL_HOME: join(root, "home") };
const shell = (command) => ({ name: "shell", args: { command } });

/** Takes these steps, and calls `measure` before each and after the last. */
async function takeSteps(folder, count, callAt, measure, protect) {
  const measures = [];
  const model = await instantModel(async () => {
    if (measures.push(await measure(agent, measures.length)) > count) await agent.kill();
    return callAt(measures.length);
  });
  const agent = startAgent(
    "longhaul",
    { folder, protect, thread: randomBytes(8).toString("hex") },
    { ...env, ...model.env },
  );
  await agent.exited;
  model.close();
  return measures;
}

async function compareSizes() {
  const [STEPS, SIZES] = [60, [200, 20_000]];
  const PROTECTING = "write_file, with **/*.test.js protected";
  const CALLS = {
    write_file: (step) => ({ name: "write_file", args: { path: "d0/f0", content: String(step) } }),
    [PROTECTING]: (step) => ({ name: "write_file", args: { path: "d0/f0", content: `${step}.` } }),
    "a command that makes a file": (step) => shell(`echo ${step} > d0/new-${step}`),
    "a command that changes nothing": (step) => shell(`echo ${step}`),
  };
  const rows = {};
  for (const files of SIZES) {
    const folder = join(root, String(files));
    for (let part = 0; part < files / 100; part++) makeFiles(join(folder, `d${part}`), 100);
    await execa(
      "sh",
      ["-c", "git init -q && git add . && git -c gc.auto=0 -c user.name=a -c user.email=a@localhost commit -qm start"],
      { cwd: folder },
    );
    for (const [name, callAt] of Object.entries(CALLS)) {
      const measures = await takeSteps(
        folder,
        STEPS,
        callAt,
        async (agent, step) => ({
          at: performance.now(),
          usage: step === STEPS && (await agent.usage(true)),
        }),
        name === PROTECTING ? ["**/*.test.js"] : undefined,
      );
      const ms = median(measures.slice(1).map(({ at }, index) => at - measures[index].at));
      rows[name] = [...(rows[name] ?? []), { ms, ...measures.at(-1).usage }];
    }
  }
  const compared = Object.entries(rows).map(([step, [small, large]]) => ({
    step,
    [`ms in ${SIZES[0]}`]: round(small.ms),
    [`ms in ${SIZES[1]}`]: round(large.ms),
    "time ratio": round(large.ms / small.ms, 2),
    "heap ratio": round(large.heapMb / small.heapMb, 2),
    "peak memory ratio": round(large.peakMb / small.peakMb, 2),
  }));
  console.table(compared);
}

async function appendToLargeFile() {
  const STEPS = 60;
  const folder = join(root, "large");
  mkdirSync(folder);
  writeFileSync(join(folder, "large"), randomBytes(20e6));
  const db = openDatabase(env);
  const measures = await takeSteps(
    folder,
    STEPS,
    (step) => shell(`printf %04d ${step} >> large`),
    async () => ({
      at: performance.now(),
      database: await schemaBytes(db, "longhaul"),
      disk: Number.parseInt(
        (await execa("du", ["-sbc", "snapshots", "copies"], { cwd: env.LONGHAUL_HOME, reject: false })).stdout
          .split("\n")
          .at(-1),
        10,
      ),
    }),
  );
  await db.close();
  const perStep = (key) => (measures.at(-1)[key] - measures[0][key]) / STEPS;
  console.table({
    "4 bytes appended to 20 MB of random bytes": {
      "database KB a step": round(perStep("database") / 1000),
      "disk KB a step": round(perStep("disk") / 1000),
      "ms a step": round(perStep("at")),
    },
  });
}

await compareSizes();
await appendToLargeFile();
for (const name of ["200", "20000", "large"]) rmSync(join(root, name), { recursive: true });
