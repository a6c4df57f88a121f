import { Stop } from "../base/errors.js";
import { filesMatching } from "../base/globs.js";
import { digest, listSome, oneLine } from "../base/text.js";
import type { CheckOutcome, Failure } from "../check-results/outcome.js";
import { pagesOf } from "../checkout/pdf.js";
import { readRegularFile } from "../checkout/read.js";
import { promptOf } from "../context/messages.js";
import { judgePrompt } from "../context/prompts/judge.js";
import { readEvents } from "../db/log.js";
import type { Check } from "../job/checks.js";
import { ask } from "../model-calls/ask.js";
import { estimateTokens } from "../models/sizes.js";
import { checkKey, describeCheck } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import type { PersonNeeded } from "../run/waiting.js";
import { submitVerdict } from "../tools/control.js";
import { readArguments, specOf } from "../tools/tool.js";

const JUDGE_TRIES = 3;
/**
 * How many recent opinions are searched. This covers a milestone's and the job's. Older ones are of other snapshots.
 */
const RECENT_OPINIONS = 200;

interface Snapshots {
  /** The snapshot before the work. */
  since: string;
  /** The snapshots before and after the automatic checks ran. */
  snapshot: string;
  after: string;
}

/**
 * Asks the judges, then the people. A yes is recorded outside the state for the exact check and files, so the same
 * question is not asked twice.
 */
export async function askOpinions(
  run: RunContext,
  checks: Check[],
  { since, snapshot, after }: Snapshots,
): Promise<{ failure?: Failure; personNeeded?: PersonNeeded }> {
  if (checks.length === 0) return {};
  const given = await recentOpinions(run);
  const keyOf = (check: Check, tree = snapshot) => digest([checkKey(check), tree]);
  const open = checks.filter((check) => !given.some(({ key }) => key === keyOf(check)));
  // Log an earlier opinion that still applies as this check's result.
  for (const check of checks) {
    const earlier = given.find(({ key }) => key === keyOf(check));
    if (earlier) await run.record({ type: "checked", check: describeCheck(check), pass: true, evidence: earlier.text });
  }
  const changed = (await run.checkout.trees.diff(since, snapshot))
    .filter(({ status }) => status !== "deleted")
    .map(({ path }) => path);

  for (const check of open.filter(({ judge }) => judge !== undefined)) {
    run.showActivity(`checking: ${describeCheck(check)}`);
    const { pass, evidence } = await run.telemetry.check("judge", () => judge(run, check, changed));
    await run.record({ type: "checked", check: describeCheck(check), pass, evidence });
    if (!pass)
      return {
        failure: {
          cause: `the judge did not agree. ${oneLine(evidence, 200)}`,
          evidence: `Failed: ${describeCheck(check)}\n${evidence}`,
          checks: [check],
        },
      };
    await run.record({
      type: "judge_agreed",
      rubric: oneLine(check.judge ?? "", 150),
      reason: evidence,
      key: keyOf(check),
    });
  }
  const asking = open.find(({ human }) => human !== undefined);
  if (!asking) {
    // Opinions carry over to the snapshot after the checks: a file that a check leaves, such as a log, is no reason to
    // ask again.
    for (const { text, key } of after === snapshot ? [] : await recentOpinions(run)) {
      const check = checks.find((each) => keyOf(each) === key);
      if (check) await run.record({ type: "opinion_kept", opinion: text, key: keyOf(check, after) });
    }
    return {};
  }
  const question = oneLine(asking.human ?? "", 8000);
  const text = `${question}\n\nThe files are in ${run.checkout.folder}\nChanged: ${listSome(changed, 30) || "nothing"}`;
  const need = { kind: "milestone" as const, text, question, opinion: keyOf(asking) };
  return { personNeeded: { reason: "A check asks for your yes or no.", needs: [need] } };
}

export async function recentOpinions(run: Using<"query" | "thread">): Promise<{ text: string; key: string }[]> {
  const events = await readEvents(run.query, run.thread.id, "opinion", RECENT_OPINIONS);
  return events.flatMap(({ text, fields }) => (fields && "key" in fields ? { text, key: fields.key } : []));
}

/** The judge sees all of the files or none, because a verdict on a part would be taken for a verdict on the whole. */
async function judge(
  run: RunContext,
  { judge: rubric = "", files: patterns }: Check,
  changed: string[],
): Promise<CheckOutcome> {
  const { checkout } = run;
  const paths = patterns ? await filesMatching(checkout.folder, patterns, (path) => checkout.resolve(path)) : changed;
  if (paths.length === 0)
    return {
      pass: false,
      evidence: `There is nothing to judge: no file ${patterns ? `matches ${listSome(patterns)}` : "was changed"}.`,
    };

  const files: { path: string; text: string }[] = [];
  const tooLong = {
    pass: false,
    evidence: `These files are too long for the judge's context window: ${listSome(paths)}.`,
  };
  let room = run.sizes("judge").ceilingTokens;
  for (const path of paths) {
    const text = await textOf(run, path);
    files.push({ path, text });
    room -= estimateTokens([text]);
    if (room < 0) return tooLong;
  }
  const prompt = promptOf({ ...judgePrompt(run.job.goal, rubric, files), tools: [specOf(submitVerdict)] }, []);
  for (let attempt = 0; attempt < JUDGE_TRIES; attempt++) {
    const answer = await ask(run, "judge", prompt);
    if (answer.kind === "overflow") return tooLong;
    if (answer.kind !== "answer")
      return { pass: false, evidence: run.redact(`The provider refused to judge these files: ${answer.message}`) };
    const call = answer.calls.find(({ name }) => name === submitVerdict.name);
    const read = call && readArguments(submitVerdict, call);
    if (read && "args" in read) return { pass: read.args.pass, evidence: run.redact(read.args.reason) };
  }
  throw new Stop("blocked", `The judge, ${run.model("judge").name}, gave no verdict in ${JUDGE_TRIES} replies.`);
}

async function textOf(run: Using<"redact" | "checkout">, path: string): Promise<string> {
  try {
    const text = (await pagesOf(readRegularFile((await run.checkout.resolve(path)).absolute, path), path)).join("\n");
    return text.includes("\0") ? "[It is not text.]" : run.redact(text);
  } catch {
    return "[It cannot be read.]";
  }
}
