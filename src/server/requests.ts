import { realpathSync } from "node:fs";
import { type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import type { RunKwargs } from "@langchain/langgraph-api/storage";
import { messageOf, UsageError } from "../base/errors.js";
import { canonicalJson } from "../base/text.js";
import { findCheckpoint } from "../db/checkpoints.js";
import type { RunRequest } from "../db/runs.js";
import { readSpent } from "../db/spend.js";
import { parseInput } from "../graph/input.js";
import { anyObject } from "../job/fields.js";
import { parseJob } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { settingsOf } from "../job/settings.js";
import { workerEnvironment } from "../models/remembered.js";
import { redactor } from "../models/secrets.js";
import type { State, Update } from "../state.js";
import { openThread } from "../status/read.js";
import { preflight } from "../threads/preflight.js";
import { type SettingChanges, settingsFor } from "../threads/settings.js";
import { type Backend, readAs, refuse } from "./backend.js";
import { forbidden } from "./policy.js";
import { contextSchema, editSchema } from "./schemas.js";
import { serialiseAsDict } from "./upstream/modules.js";

/* Everything that a client can put into a thread passes through here. */

/** Marks a run that was started over the event protocol. */
const PROTOCOL = "__protocol_stream_run";

/** Undefined before the thread has a job. */
export async function stateOf(backend: Backend, thread: string, checkpoint?: string): Promise<State | undefined> {
  if (checkpoint && !(await findCheckpoint(backend.db.query, thread, checkpoint))) {
    refuse(404, `The thread has no checkpoint ${checkpoint}.`);
  }
  const { values } = await backend.graph.getState({ configurable: { thread_id: thread, checkpoint_id: checkpoint } });
  return values.job ? values : undefined;
}

/**
 * Validates a client's request and turns it into a run's. Only the checkpoint is kept from its `config`, as the rest
 * could name a lease, another thread or a tracing service, and LangGraph's routes copy request headers into it.
 */
export async function checkRequest(
  backend: Backend,
  thread: string | undefined,
  kwargs: RunKwargs,
): Promise<RunRequest> {
  const { webhook, feedback_keys, stream_mode, subgraphs, interrupt_before, interrupt_after, config } = kwargs;
  if (webhook) refuse(400, "Webhooks are not supported. A job's `notify` is told of every stop.");
  if (feedback_keys) refuse(400, "feedback_keys are not supported.");
  if (kwargs.command?.goto) refuse(400, "A command's `goto` is not supported: the next node follows from state.");

  // Over the event protocol, a chat message to a thread that waits arrives as a resume value.
  const chat = kwargs[PROTOCOL] && Object(kwargs.command?.resume).messages;
  const { input, command } = chat ? { input: { messages: chat }, command: undefined } : kwargs;
  const checkpoint_id = config?.configurable?.checkpoint_id ? String(config.configurable.checkpoint_id) : undefined;
  const state = thread === undefined ? undefined : await stateOf(backend, thread, checkpoint_id);
  const context = readAs(contextSchema, kwargs.context ?? {});
  const stream = { stream_mode, subgraphs, interrupt_before, interrupt_after, [PROTOCOL]: kwargs[PROTOCOL] };
  const request = { checkpoint_id, context, stream };
  if (context.budget) parseJob({ goal: "-", budget: context.budget });
  if (thread !== undefined && state && Object.keys(context).length > 0) await checkSettings(backend, thread, context);

  if (command) {
    if (!state) refuse(409, "The thread has not started, so there is nothing to resume.");
    const update = command.update ? checkEdit(command.update, state) : undefined;
    if (command.resume == null && !update) throw new UsageError("A command needs `resume` or `update`.");
    return { ...request, command: { resume: withoutSecrets(backend, state.job, command.resume), update } };
  }
  // Studio sends its form's empty fields too.
  const filled = Object.entries(readAs(anyObject, input ?? {})).filter(
    ([, value]) => Object.keys(Object(value)).length > 0,
  );
  if (filled.length === 0) return request;
  const { job, messages } = asUsage(() => parseInput(Object.fromEntries(filled))) as { job: Job; messages: unknown };
  admit(backend, job);
  // The real path is stored, so that a link which is changed later cannot lead elsewhere.
  if (job.workspace.path) job.workspace.path = realpathSync(job.workspace.path);
  if (!state) preflight(job, { model: context.model }, backend);
  return { ...request, input: withoutSecrets(backend, state?.job ?? job, { job, messages }) };
}

/** Refuses a job that asks for more than the operator allows. Its skills are pinned to their real paths. */
export function admit({ policy, env }: Backend, job: Job): Job {
  const problems = forbidden(job, policy, env);
  if (problems.length > 0) refuse(403, problems.join("\n"));
  job.skills &&= job.skills.map((folder) => realpathSync(folder));
  return job;
}

/** Validates settings up front, so that the client sees an error that would otherwise occur later in a worker. */
async function checkSettings(backend: Backend, thread: string, changes: SettingChanges): Promise<void> {
  const { row, state } = await openThread(backend, thread);
  const settings = settingsOf(row);
  const env = workerEnvironment(backend.env, settings);
  settingsFor(state.job, settings, { ...backend, env }, changes, await readSpent(backend.db.query, row.id));
}

const withoutSecrets = ({ env }: Backend, job: Job, value: unknown): unknown =>
  value === undefined ? undefined : JSON.parse(redactor(job, env)(serialiseAsDict(value)));

/** Studio sends back the whole state with one field changed, so the unchanged fields are dropped. */
export function checkEdit(values: unknown, state: State): Update {
  const present: Record<string, unknown> = JSON.parse(serialiseAsDict(state));
  const changed = Object.entries(readAs(anyObject, values ?? {})).filter(
    ([key, value]) => canonicalJson(value) !== canonicalJson(present[key]),
  );
  const fixed = changed.map(([key]) => key).filter((key) => !Object.hasOwn(editSchema.shape, key));
  if (fixed.length > 0) {
    throw new UsageError(
      `${fixed.join(", ")} cannot be edited. These can: ${Object.keys(editSchema.shape).join(", ")}.`,
    );
  }
  const edit = readAs(editSchema, Object.fromEntries(changed));
  asUsage(() => ([edit.messages ?? []].flat() as BaseMessageLike[]).map(coerceMessageLikeToMessage));
  return edit as Update;
}

/** LangChain throws a plain error for a message that it cannot read. */
function asUsage<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof UsageError ? error : new UsageError(messageOf(error));
  }
}
