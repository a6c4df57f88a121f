// What a shell step costs in a small workspace and in a large one. The model is scripted and instant; all else is real.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { instantModel, makeFiles, median, round, startAgent } from "./harness.js";

const root = mkdtempSync(join(tmpdir(), "longhaul-bench-"));
const COMMANDS = { "changes a file": (step) => `echo ${step} >> f0`, "changes nothing": (step) => `echo ${step}` };
const rows = {};
for (const files of [100, 10_000]) {
  const folder = join(root, String(files));
  makeFiles(folder, 1);
  for (let part = 0; part < files / 100; part++) makeFiles(join(folder, `d${part}`), 100);
  for (const [name, command] of Object.entries(COMMANDS)) {
    const times = [];
    const model = await instantModel(async () => {
      if (times.push(performance.now()) > 60) await agent.kill();
      return { name: "shell", args: { command: command(times.length) } };
    });
    const agent = startAgent(
      "longhaul",
      { folder, thread: `${folder} ${name}` },
      { ...process.env, ...model.env, LONGHAUL_HOME: join(root, "home") },
    );
    await agent.exited;
    model.close();
    rows[name] = {
      ...rows[name],
      [`${files} files, ms`]: round(median(times.slice(1).map((time, index) => time - times[index]))),
    };
  }
}
for (const row of Object.values(rows)) row.ratio = round(row["10000 files, ms"] / row["100 files, ms"], 2);
console.table(rows);
