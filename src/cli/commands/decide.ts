import { UsageError } from "../../base/errors.js";
import { listSome, shellWord } from "../../base/text.js";
import { readKeys } from "../../job/file.js";
import { nextText } from "../../status/next.js";
import { openThread } from "../../status/read.js";
import type { DecisionInput } from "../../threads/decide.js";
import * as inbox from "../../threads/decide.js";
import { warnFirst } from "../confirm.js";
import { withDatabase, withLonghaul } from "../connect.js";
import { EXIT_CODES, type JsonOption, print, whoAmI } from "../output.js";
import { plainLines } from "../views/progress.js";
import { statusText } from "../views/status.js";

/* The commands by which a person answers or directs a thread. They work from any terminal, and need no key. */

export async function decide(thread: string, decision: DecisionInput, flags: JsonOption): Promise<void> {
  const status = await withDatabase((services) => inbox.decide(services, thread, { ...decision, by: whoAmI() }));
  print(
    flags,
    status,
    status.status === "needs_human" ? `Recorded.\n\n${statusText(status)}` : `Recorded.\n${nextText(status)}`,
  );
}

interface ApproveFlags extends JsonOption {
  all?: boolean;
  except?: string[];
  edit?: string;
}

export async function approve(thread: string, id: string | undefined, flags: ApproveFlags): Promise<void> {
  const except = flags.except?.flatMap(idsIn) ?? (flags.all ? [] : undefined);
  const args = flags.edit === undefined ? undefined : await readKeys(flags.edit);
  await decide(thread, { id: oneOrList(id), decision: "approve", except, args }, flags);
}

export const reject = (
  thread: string,
  id: string | undefined,
  flags: JsonOption & { message: string },
): Promise<void> => decide(thread, { id: oneOrList(id), decision: "reject", text: flags.message }, flags);

const idsIn = (text: string) => text.split(/[\s,]+/).filter(Boolean);
const oneOrList = (ids: string | undefined) => (ids?.includes(",") ? idsIn(ids) : ids);

export async function resolve(
  thread: string,
  id: string | undefined,
  flags: JsonOption & { happened?: true; notHappened?: true },
) {
  if (flags.happened === flags.notHappened) throw new UsageError("Give either --happened or --not-happened.");
  await decide(thread, { id, decision: flags.happened ? "happened" : "not_happened" }, flags);
}

export async function steer(thread: string, text: string, flags: JsonOption): Promise<void> {
  const status = await withDatabase((services) => inbox.steer(services, thread, text));
  print(flags, status, `Recorded. Every prompt from the next one on will hold it.\n${nextText(status)}`);
}

export async function pause(thread: string, flags: JsonOption): Promise<void> {
  const status = await withDatabase((services) => inbox.pause(services, thread));
  const when =
    status.status === "running" ? "It will pause after its current call." : "It will stay stopped until you resume it.";
  print(flags, status, `${when}\n${nextText(status)}`);
}

/** Exits with 0 once the cancellation is done or under way. If an undo needs a person, exits with that stop's code. */
export async function cancel(thread: string, flags: JsonOption & { undo?: boolean }): Promise<void> {
  const { changesInFlight } = await import("../../threads/leftovers.js");
  // A failure to list the changed files must not prevent the cancellation.
  const paths = await withDatabase(async (services) =>
    changesInFlight(services, await openThread(services, thread)).catch(() => []),
  );
  if (paths.length > 0) {
    await warnFirst(
      `This cuts off a call, and undoes all that has changed during it, also if you changed it: ${listSome(paths, 50)}\nAfterwards, \`longhaul report ${shellWord(thread)}\` has the command that recovers it.`,
    );
  }
  const status = await withLonghaul((longhaul) =>
    longhaul.cancel(thread, { undo: flags.undo, onLog: plainLines().onLog }),
  );
  const underWay = status.status === "running" || status.status === "paused";
  print(
    flags,
    status,
    underWay ? `The process that runs it is cancelling it.\n${nextText(status)}` : statusText(status),
  );
  if (!underWay && status.status !== "cancelled") process.exitCode = EXIT_CODES[status.status];
}
