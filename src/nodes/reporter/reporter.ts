import { AIMessage } from "@langchain/core/messages";
import { clip } from "../../base/text.js";
import { isProven } from "../../checks/proof.js";
import type { Using } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { asMarkdown, readReport } from "../../status/report.js";

const MAX_MESSAGE_CHARS = 12_000;

/** Records how a run ended, and puts the report into the conversation with the person. */
export async function reporter(
  state: State,
  run: Using<"budget" | "folder" | "lease" | "record" | "workspace">,
): Promise<Update> {
  const { db, thread } = run.lease;
  const genuine =
    state.status === "complete"
      ? await isProven(db.query, thread, state)
      : state.status === "cancelled" || state.waiting.length > 0;
  if (!genuine) {
    await run.record({ type: "unproven_status", status: state.status });
    const [waiting] = state.waiting;
    if (!waiting) return { status: "running", reason: "" };
    return { status: waiting.kind === "stopped" ? "paused" : "needs_human" };
  }

  const hasEnded = state.status === "complete" || state.status === "cancelled";
  if (hasEnded && run.folder.isOpen) await run.workspace.dependencies.forget();
  let changed: string | undefined;
  let original: string | undefined;
  if (run.folder.isOpen && state.files) {
    const { trees, record } = run.workspace;
    const changes = await trees.diff(state.files.baseline, state.files.snapshot).catch(() => []);
    changed = changes.map(({ status, path }) => `${status.padEnd(8)}${path}`).join("\n") || "none";
    if (record.first && changes.length > 0) original = trees.git.commandToGet(record.first);
  }
  await run.record({ type: "stopped", status: state.status, reason: state.reason, changed, original });
  if (state.status === "sleeping") return {};
  const report = asMarkdown(await readReport(db.query, thread, state, run.budget.currency));
  return { messages: [new AIMessage(clip(report, MAX_MESSAGE_CHARS))] };
}
