import { listSome, wellFormedJson } from "../../base/text.js";
import { toMessages } from "../../context/messages.js";
import type { Logged } from "../../db/entries.js";
import { type PlainMessage, plainTurns } from "../../models/plain-messages.js";
import type { ThreadStatus } from "../../status/describe.js";
import { handleOf } from "../../status/next.js";
import { type Longhaul, servicesOf } from "../../threads/longhaul.js";
import { threadOrLatest, withLonghaul } from "../connect.js";
import { EXIT_CODES, type JsonOption, print, say } from "../output.js";
import { plainLines } from "../views/progress.js";
import { statusText } from "../views/status.js";

const lookingAt = <T>(thread: string | undefined, look: (longhaul: Longhaul, thread: string) => Promise<T>) =>
  withLonghaul(async (longhaul) => look(longhaul, await threadOrLatest(servicesOf(longhaul), thread)));

export async function show(thread: string | undefined, point: string, flags: JsonOption): Promise<void> {
  const moment = await lookingAt(thread, (longhaul, id) => longhaul.show(id, point));
  const { messages: _conversation, ...state } = moment.state;
  const blocks = [
    `=== State at ${moment.checkpoint}`,
    wellFormedJson(state, 2),
    moment.prompt
      ? `=== Prompt, with the tools ${moment.prompt.tools.map(({ name }) => name).join(", ")}`
      : "=== No model has been called yet",
    ...(moment.prompt?.messages.map(messageText) ?? []),
    ...(moment.prompt
      ? ["=== Reply, and what followed", ...plainTurns(toMessages(moment.since)).map(messageText)]
      : []),
  ];
  print(flags, moment, blocks.join("\n\n"));
}

function messageText(message: PlainMessage): string {
  const calls = "tool_calls" in message ? (message.tool_calls ?? []) : [];
  const lines = [message.content, ...calls.map((call) => `${call.function.name} ${call.function.arguments}`)];
  return `--- ${message.role}\n${lines.filter(Boolean).join("\n")}`;
}

const folderAndStatus = (status: ThreadStatus) => `Folder: ${status.workspace}\n${statusText(status)}`;

export async function rewind(thread: string, point: string, flags: JsonOption): Promise<void> {
  const status = await withLonghaul((longhaul) => longhaul.rewind(thread, point, plainLines()));
  print(flags, status, folderAndStatus(status));
}

export async function fork(thread: string, point: string, flags: JsonOption & { name?: string }): Promise<void> {
  const status = await withLonghaul((longhaul) =>
    longhaul.fork(thread, point, { name: flags.name, onLog: plainLines().onLog }),
  );
  print(flags, status, folderAndStatus(status));
}

export async function apply(thread: string, flags: JsonOption & { unverified?: boolean }): Promise<void> {
  const onLog = (line: Logged) => {
    if (line.kind === "notice") say(line.text);
  };
  const status = await withLonghaul((longhaul) => longhaul.apply(thread, { unverified: flags.unverified, onLog }));
  const { applied, workspace } = status;
  const nothing = flags.unverified
    ? "The folder has all of the thread's work already."
    : `There is no verified work that the folder lacks. If the thread has other work: longhaul apply ${handleOf(status)} --unverified`;
  print(flags, status, applied.length > 0 ? `Changed in ${workspace}: ${listSome(applied, 50)}` : nothing);
}

export async function verify(thread: string | undefined, flags: JsonOption & { sandbox?: boolean }): Promise<void> {
  const verdict = await lookingAt(thread, (longhaul, id) => longhaul.verify(id, flags));
  const lines = verdict.checks.map(({ check, pass, evidence }) =>
    pass ? `passed: ${check}` : `FAILED: ${check}\n${evidence.replace(/^/gm, "    ")}`,
  );
  print(flags, verdict, lines.join("\n"));
  process.exitCode = verdict.pass ? EXIT_CODES.complete : EXIT_CODES.failed;
}
