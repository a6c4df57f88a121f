import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { runs } from "../support/processes.js";
import { hasSandbox, needs, onServer, REPOSITORY } from "../support/world.js";

const AS_ROOT = process.getuid() === 0 ? [] : ["sudo", "--non-interactive"];

test.skipIf(onServer)(
  "after power cuts the database opens, and no payment, call or file is repeated or lost",
  async (context) => {
    const [program, ...args] = [...AS_ROOT, "unshare", "--mount"];
    needs(context, process.env.CI || AS_ROOT.length === 0, "root, which mounts the disk,");
    needs(context, await runs(program, ...args, "losetup", "--find"), "a loop device");
    needs(context, hasSandbox, "bubblewrap");
    const script = join(REPOSITORY, "bench/power-cuts.js");
    const { stdout, stderr } = await execa(program, [...args, process.execPath, script, "5"], { reject: false });

    expect(JSON.parse(stdout || "{}"), stderr).toMatchObject({
      cuts: 5,
      faults: { failedRuns: 0, repeatedPayments: 0, forgottenPayments: 0, uncountedCalls: 0, damagedFiles: 0 },
    });
  },
);
