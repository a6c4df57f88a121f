import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { clearPlace } from "../../base/files.js";
import { statusIn } from "../../base/paths.js";
import type { CheckResult } from "../../check-results/outcome.js";
import { PASSED } from "../../check-results/outcome.js";
import type { Checkout } from "../../checkout/checkout.js";
import type { Change } from "../../checkout/snapshots/trees.js";
import type { Check } from "../../job/checks.js";
import type { RunContext } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { evaluate } from "../evaluate.js";
import { evaluatorOf } from "../evaluator.js";
import type { Checking } from "../record.js";

/** How the files of one run differ from the work. */
export interface Variation {
  /** All files are as they were before the work. */
  atStart?: boolean;
  mutated?: { path: string; text: string }[];
  originals?: Original[];
}

/** One of the owner's files, to be put in place of the model's version. */
export interface Original {
  path: string;
  /** The change that restores the baseline's version, if that is enough. */
  change?: Change;
  /** The contents to write if there is no `change`. If both are missing, the file is removed. */
  contents?: string | Buffer;
}

/** Runs checks on variations of the work, each in a scratch checkout. */
export interface Variations {
  /** The workspace itself, for reading. */
  folder: string;
  /** The protected files that were there before the work. */
  protectedFiles: string[];
  run(check: Check, variation: Variation): Promise<CheckResult>;
}

export async function variationsOf(run: RunContext, files: Files, checking: Checking): Promise<Variations> {
  const { folder, protection, trees, storage } = run.checkout;
  const back = await trees.diff(files.snapshot, files.baseline);
  const added = new Set(back.filter(({ status }) => status === "deleted").map(({ path }) => path));
  const present = [...(await storage.snapshots.contents()).files, ...storage.snapshots.unstorable];
  return {
    folder,
    protectedFiles: present.filter((path) => protection.covers(path) && !added.has(path)),
    async run(check, { atStart, mutated = [], originals = [] }) {
      const changes = originals.flatMap(({ change }) => change ?? []);
      const at = atStart ? files.baseline : await trees.overlay(files.snapshot, changes);
      const scratch = await run.checkout.scratch({ at, showsHidden: true, signal: run.signal });
      for (const { path, contents } of originals.filter(({ change }) => !change)) await write(scratch, path, contents);
      for (const { path, text } of mutated) await write(scratch, path, text);
      const activity = `checking ${originals.length > 0 ? "with your own configuration" : "as a control"}`;
      const { failures } = await evaluate(
        scratch,
        [{ ...check, repeat: undefined }],
        evaluatorOf(run, checking, activity),
      );
      return failures[0] ?? PASSED;
    },
  };
}

/** Writes or removes a file. A symbolic link anywhere in the path is never followed. */
async function write({ folder }: Checkout, path: string, contents: string | Buffer | undefined): Promise<void> {
  const former = statusIn(folder)(path);
  await clearPlace(folder, path);
  if (contents === undefined) return;
  await mkdir(dirname(join(folder, path)), { recursive: true });
  await writeFile(join(folder, path), contents, { mode: former?.isFile() ? former.mode : undefined });
}
