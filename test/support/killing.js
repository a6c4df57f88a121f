// What the benchmarks that kill the built CLI at seeded random moments have in common.
import { join } from "node:path";
import { execa, execaNode } from "execa";
import fc from "fast-check";

const CLI = join(import.meta.dirname, "../../dist/cli/main.js");

export const startCli = (args, env, cwd) => execaNode(CLI, args, { env, cwd, reject: false, stdin: "ignore" });

export const seededDelays = (seed, count, mostMs) => fc.sample(fc.noBias(fc.nat(mostMs)), { seed, numRuns: count });

/** The ids of the processes whose command line holds one of these texts. The embedded database is none of them. */
export async function processesWith(...texts) {
  const { stdout } = await execa("ps", ["-A", "-ww", "-o", "pid=,args="]);
  const isOurs = (line) => texts.some((text) => line.includes(text)) && !line.includes("helper.js");
  return stdout
    .split("\n")
    .filter(isOurs)
    .map((line) => Number.parseInt(line, 10));
}
