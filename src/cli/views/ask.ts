import { isCancel, select, text } from "@clack/prompts";
import { type Decision, MAX_NOTE_CHARS } from "../../engine/people.js";
import type { ThreadStatus } from "../../runtime/status.js";
import { say } from "../output.js";

const output = process.stderr;

/** Asks at the terminal for what a thread waits on. Undefined if the person leaves it for later. */
export async function askInPlace({
  id,
  kind,
  text: asked,
}: ThreadStatus["waiting"][number]): Promise<Decision | undefined> {
  say(`\n${asked}\n`);
  if (kind === "question") return written(id, "answer", "Your answer");

  const stuck = kind === "stuck";
  const choice = await select({
    output,
    message: stuck ? "How should it go on?" : `Approve this ${kind}?`,
    options: [
      { value: "approve", label: stuck ? "Try again" : "Approve" },
      { value: "words", label: stuck ? "Give a hint" : "Reject, and say why" },
      { value: "later", label: "Decide later" },
    ],
  });
  if (choice === "approve") return { id, decision: "approve" };
  if (choice !== "words") return undefined;
  return stuck ? written(id, "answer", "Your hint") : written(id, "reject", "What should be different?");
}

async function written(id: string, decision: Decision["decision"], message: string): Promise<Decision | undefined> {
  const validate = (value = "") =>
    value.trim() && value.length <= MAX_NOTE_CHARS ? undefined : `Write 1 to ${MAX_NOTE_CHARS} characters.`;
  const answer = await text({ output, message, validate });
  return isCancel(answer) ? undefined : { id, decision, text: String(answer) };
}
