import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { Stop } from "../../base/errors.js";
import { clip, code, listSome, oneLine } from "../../base/text.js";
import { assertRoom } from "../../checkout/location.js";
import { ownersPrograms } from "../../checkout/protection.js";
import { readText } from "../../checkout/read.js";
import { savePackages } from "../../checks/delivered.js";
import { notes } from "../../context/prompts/notes.js";
import type { Receipt } from "../../db/entries.js";
import { placeholdersIn } from "../../models/secrets.js";
import type { RunContext, Using } from "../../run/context.js";
import { type Files, noteChanges } from "../../run/files.js";
import { callPosition, halfKept } from "../../run/turn.js";
import { asOnScreen } from "../../sandbox/screen.js";
import type { State } from "../../state.js";
import { callingTurn, filesOf } from "../../state-access.js";
import { subjectOf } from "../../tools/subject.js";
import type { Tool } from "../../tools/tool.js";
import { type CallOutcome, refusal } from "../../tools/tool.js";
import { runTool } from "../run-tool.js";

const KEPT_OUTPUT_CHARS = 3000;

/** Runs a call that may change files. It marks the call as in flight beforehand, and takes a snapshot afterwards. */
export async function runChange(run: RunContext, state: State, tool: Tool, args: unknown) {
  const { checkout } = run;
  const files = filesOf(state);
  // The call's place in the transcript, by which a later run can tell that it was started.
  const key = callPosition(state.turn);
  const subject = subjectOf(args);
  const unconfined = tool.effect === "command" && !run.checkout.shell.confined;
  const call = `${tool.name} ${code(oneLine(run.redact(subject), 200))}`;
  const unchanged = (outcome: CallOutcome) => ({ files, outcome });

  if (checkout.record.call === halfKept(key)) return unchanged(refusal(notes.interruptedAndKept));
  const wasBegun = tool.effect === "command" && checkout.record.call === key;
  const written = wasBegun ? await checkout.leftByLastCall() : [];
  // A command is run again only if all that it did has been undone.
  if (wasBegun && (unconfined || written.length > 0)) {
    const receipt: Receipt = { text: `${call}: interrupted, outcome unknown`, reach: unconfined ? "outside" : "files" };
    const { cutOff } = run.settings;
    const note = notes.interrupted(cutOff?.call === key ? cutOff.output : undefined, written);
    return unchanged({ ...refusal(note), receipt });
  }
  const target = tool.effect === "file" ? await checkout.resolve(subject).catch(() => undefined) : undefined;
  if (target && (await isOffLimits(run, files, target))) {
    await run.record({ type: "protected_write_refused", tool: tool.name, path: target.inside });
    return unchanged(
      refusal(
        `${target.inside} is protected, and was not changed. Change the other files so that the checks pass. If the goal itself needs this file changed, ask with request_access.`,
      ),
    );
  }
  const placeholder = placeholderToWrite(run, args, target?.absolute);
  if (placeholder) return unchanged(refusal(notes.placeholder(placeholder)));

  await savePackages(run);
  checkout.isTouched = true;
  run.folder.catchUps = 0;
  const { result, snapshot } = await checkout.change(async () => {
    const outcome = await runTool(run, { role: "executor", window: state.window }, tool, args).catch(async (error) => {
      if (error instanceof Stop && tool.effect === "command") await keepOutputSoFar(run, key, call);
      throw error;
    });
    if (!outcome.ok) await assertRoom(checkout.folder);
    return outcome;
  }, key);
  const changed = await noteChanges(run, files.snapshot, snapshot, { by: "step", step: callingTurn(state).step, call });
  const what = oneLine(run.redact(result.text.slice(0, 4000)), 120);
  const where = tool.effect !== "file" && changed.length > 0 ? ` (changed ${listSome(changed, 5)})` : "";
  const text = `${call}: ${what}${where}`;
  const receipt: Receipt = unconfined
    ? { text, reach: "outside", withoutResult: `${call}: ${result.ok ? "done" : "failed"}` }
    : { text, reach: changed.length > 0 ? "files" : "none" };
  const outcome: CallOutcome = { ...result, receipt };
  return { files: { ...files, snapshot }, outcome };
}

/** Saves the output of a command that was cut off. The owner sees it at once, and the model after a resume. */
async function keepOutputSoFar(
  run: Using<"saveFindings" | "record" | "redact" | "checkout">,
  key: string,
  call: string,
) {
  const output = clip(run.redact(asOnScreen(run.checkout.shell.session.cutOffOutput)).trimEnd(), KEPT_OUTPUT_CHARS);
  await run.saveFindings({ cutOff: { call: key, output } });
  await run.record({ type: "command_cut_off", call, output });
}

async function isOffLimits(
  { job, checkout }: Using<"job" | "checkout">,
  files: Files,
  target: { absolute: string; inside: string },
) {
  const path = target.inside;
  const { original = checkout.folder } = checkout.storage;
  if (checkout.isShared(path) || ownersPrograms(job, original).includes(join(original, path))) return true;
  if (!checkout.protection.covers(path)) return false;
  // Among frozen files, the model may change those that it added.
  const added = (await checkout.trees.diff(files.baseline, files.snapshot)).find((change) => change.path === path);
  return checkout.protection.forbids({
    path,
    status: added?.status ?? (existsSync(target.absolute) ? "changed" : "added"),
  });
}

/** Finds a placeholder that the call would write. A model that read a redacted secret might overwrite it with one. */
function placeholderToWrite(
  { services, secrets }: Using<"secrets" | "services">,
  args: unknown,
  file: string | undefined,
): string | undefined {
  const placeholders = placeholdersIn(JSON.stringify(args), (name) => Boolean(services.env[name]) || secrets.has(name));
  if (placeholders.length === 0) return undefined;
  // Allow a placeholder that the file already contains, as a page about redaction would.
  const text = file && statSync(file, { throwIfNoEntry: false })?.isFile() ? readText(file) : "";
  return placeholders.find((placeholder) => !text.includes(placeholder));
}
