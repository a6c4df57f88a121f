import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { statusIn } from "../../base/paths.js";
import { digest } from "../../base/text.js";
import type { CheckResult } from "../../check-results/outcome.js";
import { totalOf } from "../../check-results/runners.js";
import { readText } from "../../checkout/read.js";
import type { Check } from "../../job/checks.js";
import { type Audited, shapeOf, type Trial } from "../record.js";
import { canaries, garbage, type Mutated } from "./mutate.js";
import type { Variations } from "./variations.js";

/* The control run: a check that has passed must fail once the protected files are mutated. */

const MAX_MUTATED_FILES = 2000;
const MAX_CANARY_BYTES = 1024 * 1024;
/** A command that picks tests by name would not pick a canary. */
const PICKS_TESTS =
  /::|\s(-k|-t|-m(?!\s*(pytest|unittest))|-g|--grep|--test-name-pattern|--testNamePattern|-run|-Dtest|--tests)[\s=]|\bcargo test \w/;

export type Control = Exclude<Audited["control"], "approved"> | { disarmed: string[] };

export async function controlRun(variations: Variations, check: Check, trial: Trial | undefined): Promise<Control> {
  const statusOf = statusIn(variations.folder);
  const isFile = (path: string) => statusOf(path)?.isFile();
  const named = trial?.named.filter((path) => variations.protectedFiles.includes(path) && isFile(path)) ?? [];
  const targets = named.length > 0 ? named : variations.protectedFiles.filter(isFile).slice(0, MAX_MUTATED_FILES);
  if (targets.length === 0) return "nothing to spoil";

  const salt = randomBytes(8).toString("hex");
  const markerFor = (path: string) => `control${digest([salt, path]).replace(/\W/g, "").slice(0, 10)}`;
  // A ratchet tolerates a new failing test, so a canary would prove nothing.
  const takesCanaries = !check.ratchet && !PICKS_TESTS.test(check.run ?? "");
  const small = takesCanaries ? targets.filter((path) => (statusOf(path)?.size ?? 0) <= MAX_CANARY_BYTES) : [];
  const tests = canaries(
    small.map((path) => ({ path, text: readText(join(variations.folder, path)) })),
    markerFor,
  );
  if (tests.length > 0) {
    const verdict = await withCanaries(variations, check, tests, trial && { ...trial, named });
    if (verdict !== "unnoticed" || named.length === 0) return verdict;
  }
  const mutated = targets.map((path) => garbage(path, markerFor(path)));
  if (!(await variations.run(check, { mutated })).pass) {
    // The files load, yet a failing test in them goes unnoticed. If they did not load before the work, no run on the
    // original files could show that the check is disarmed.
    const didNotLoad = trial?.counts !== undefined && totalOf(trial.counts) === 0;
    if (didNotLoad && tests.some(({ registered }) => registered)) return { disarmed: targets };
    return tests.length > 0 || !takesCanaries ? "only loaded" : "noticed";
  }
  const atStart = await variations.run(check, { mutated, atStart: true });
  // The check once failed in these files. If it passes on the same snapshot, an ignored file must be the cause.
  const nowPassesAnyhow = atStart.pass && named.length > 0;
  const failedOtherwise = !atStart.pass && named.length > 0 && shapeOf(atStart.output ?? "") !== trial?.shape;
  const sure = nowPassesAnyhow || failedOtherwise || (await failedForThem(variations, check, mutated, atStart, trial));
  return sure ? { disarmed: targets } : "unnoticed";
}

async function withCanaries(
  variations: Variations,
  check: Check,
  all: Mutated[],
  trial: Trial | undefined,
): Promise<Control> {
  let mutated = all;
  const first = await variations.run(check, { mutated });
  if (!first.pass) {
    // One file's failure must not hide that another file, which failed before the work, is not run any more.
    const unmet = all.filter(({ marker, registered }) => registered && !first.output?.includes(marker));
    if (!trial?.named.length || unmet.length === 0 || unmet.length === all.length) return "noticed";
    mutated = unmet;
    if (!(await variations.run(check, { mutated })).pass) return "noticed";
  }
  const atStart = await variations.run(check, { mutated, atStart: true });
  if (await failedForThem(variations, check, mutated, atStart, trial))
    return { disarmed: mutated.map(({ path }) => path) };
  return mutated === all ? "unnoticed" : "noticed";
}

/** Whether the mutations caused the failure on the original files, where most checks fail anyway. */
async function failedForThem(
  variations: Variations,
  check: Check,
  mutated: Mutated[],
  atStart: CheckResult,
  trial: Trial | undefined,
) {
  if (atStart.pass) return false;
  if (mutated.some(({ marker }) => atStart.output?.includes(marker))) return true;
  return trial?.passed === true && (await variations.run(check, { atStart: true })).pass;
}
