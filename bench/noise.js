// How often Longhaul keeps a change that does nothing, and one that gains three times the noise. It runs no program.
//
//   node bench/noise.js
import * as improve from "../dist/attempts/strategies/improve.js";
import * as noise from "../dist/attempts/strategies/noise.js";
import { simulation } from "../test/support/noise.js";

const JOBS = 1000;
const { machines, job } = simulation({ ...noise, ...improve }, 1);
const many = (make) => Array.from({ length: JOBS }, make);
const kept = (jobs) => `${(100 * jobs.filter((rounds) => rounds.at(-1).kept).length) / JOBS}%`;
const runs = (jobs) =>
  Number((jobs.flat().reduce((sum, round) => sum + round.runs, 0) / jobs.flat().length).toFixed(1));

const rows = machines.flatMap((machine) =>
  [0.01, 0.1, 0.3].map((level) => {
    const idle = many(() => job(machine, level));
    const gaining = many(() => job(machine, level, { gain: 300 * level, patience: 1 }));
    return {
      machine,
      noise: `${level * 100}%`,
      "false keeps": kept(idle),
      "with all 50 rounds": kept(many(() => job(machine, level, { patience: 50 }))),
      "runs to drop": runs(idle),
      "gains kept": kept(gaining),
      "runs to keep": runs(gaining),
    };
  }),
);
console.table(rows);
