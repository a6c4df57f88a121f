import type { CheckResult } from "../../check-results/outcome.js";
import type { Change } from "../../checkout/snapshots/trees.js";
import type { Throwaway } from "../../checkout/throwaway.js";
import type { Check } from "../../job/checks.js";
import { describeCheck } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import type { Checking } from "../record.js";
import { runIn } from "../try.js";

/** How the files of one run differ from the work. */
export interface Variation {
  /** All files are as they were before the work. */
  atStart?: boolean;
  spoilt?: { path: string; text: string }[];
  originals?: Original[];
}

/** One of the owner's files, to be put in place of the model's version. */
export interface Original {
  path: string;
  /** The change that leads back to the baseline, if that is all it takes. */
  change?: Change;
  /** Otherwise what to write. With neither, the file is removed. */
  contents?: string | Buffer;
}

/** Runs checks on variations of the work, each on a throwaway copy. */
export interface Bench {
  /** The workspace itself, for reading. */
  folder: string;
  /** The protected files that were there before the work. */
  protectedFiles: string[];
  run(check: Check, variation: Variation): Promise<CheckResult>;
}

export async function benchOn(run: RunContext, copy: Throwaway, files: Files, checking: Checking): Promise<Bench> {
  const { folder, protection, trees, site } = run.workspace;
  const back = await trees.diff(files.snapshot, files.baseline);
  const added = new Set(back.filter(({ status }) => status === "deleted").map(({ path }) => path));
  const present = [...(await site.snapshots.contents()).files, ...site.snapshots.unstorable];
  return {
    folder,
    protectedFiles: present.filter((path) => protection.covers(path) && !added.has(path)),
    async run(check, { atStart, spoilt = [], originals = [] }) {
      const kind = originals.length > 0 ? "with your own configuration" : "as a control";
      run.showActivity(`checking ${kind}: ${describeCheck(check)}`);
      await copy.reset();
      await copy.apply(atStart ? back : originals.flatMap(({ change }) => change ?? []));
      for (const { path, contents } of originals.filter(({ change }) => !change)) await copy.write(path, contents);
      for (const { path, text } of spoilt) await copy.write(path, text);
      return runIn(run, checking, check, copy);
    },
  };
}
