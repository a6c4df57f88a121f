import { listSome, oneLine, plural } from "../base/text.js";
import { type Audited, type Checking, idOf } from "../checks/record.js";
import { describeSuppression } from "../checks/suppressions.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import { describeCheck, finalChecks, isProtected, trustedPatterns } from "../plan/plan.js";
import type { State } from "../state.js";

/* The report's account of how far a result can be trusted. */

const CONTROL: Record<Audited["control"], string> = {
  noticed: "In the control run it failed when the protected files were broken on purpose, as it should.",
  "only loaded":
    "In the control run it failed when the protected files could not be loaded. Whether their tests ran is not shown.",
  unnoticed:
    "In the control run it still passed when the protected files were broken on purpose, so they may play no part in it.",
  "nothing to spoil": "There was no protected file for a control run.",
  approved: "The control run found that the work has weakened it, and you accepted that.",
};

const ORIGINALS: Record<Audited["originals"], string> = {
  unchanged: "Its scripts and configuration are unchanged, or trusted.",
  passed: "It also passes with its scripts and configuration as you had them.",
  untestable: "Its scripts or configuration changed, and yours could not be tried, as it does not pass on a copy.",
  approved: "It rests on a change to its scripts or configuration, which you accepted.",
};

const DEPENDENCIES = {
  undone: "which was undone before the final checks",
  rebuilt: "so `setup` built them anew before the final checks",
  left: "and the final checks ran with those changes",
};

export function trustLines({ job, plan, checking, review, status }: State): string[] {
  const { checks, author } = finalChecks(job, plan);
  const { audit, dependencies, suppressions = [] } = checking;
  const audited = status === "complete" ? audit : undefined;
  const trusted = trustedPatterns(job, plan);
  const lines = [
    `The ${author}'s checks decide.`,
    ...checks.filter((check) => !isOpinion(check)).map((check) => checkLine(check, checking, audited?.checks)),
    !isProtected(job, plan) && "Nothing is protected, so the model may have changed the tests or how they are run.",
    trusted.length > 0 &&
      `The work was free to change ${listSome(trusted, 30)}, as ${job.workspace.trust ? "you" : "the plan"} said.`,
    dependencies && `The model changed installed packages (${dependencies.paths}), ${DEPENDENCIES[dependencies.fate]}.`,
    suppressions.length > 0 && `New suppressions:\n${suppressions.map(describeSuppression).join("\n")}`,
    audited && `Unprotected test or runner files that changed: ${listSome(audited.unprotected, 50) || "none"}.`,
    status === "complete" &&
      review?.verdict &&
      `A review passed it, which is an opinion: ${oneLine(review.verdict.reason, 400)}`,
  ];
  return lines.filter((line) => typeof line === "string");
}

function checkLine(check: Check, { trials }: Checking, audited: Audited[] = []): string {
  const trial = trials[idOf(check)];
  const found = audited.find(({ id }) => id === idOf(check));
  let before = "It was not tried before the work.";
  if (trial && check.ratchet) before = "It holds the tests to how they fared before the work.";
  else if (trial) before = trial.passed ? "It already passed before the work." : "It failed before the work.";
  return [
    `${describeCheck(check)}: ${before}`,
    found && describeCounts(found),
    found && CONTROL[found.control],
    found && ORIGINALS[found.originals],
  ]
    .filter(Boolean)
    .join(" ");
}

function describeCounts({ counts }: Audited): string {
  if (!counts?.runner) return "How many tests ran is not shown.";
  return `${counts.runner} passed ${plural(counts.passed, "test")}${counts.skipped > 0 ? `, and skipped ${counts.skipped}` : ""}.`;
}
