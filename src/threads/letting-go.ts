import { setTimeout as sleep } from "node:timers/promises";
import { assertNoChild, findThread, type ThreadRow } from "../db/threads.js";
import type { Reader } from "../status/read.js";

const LIMIT_MS = 15_000;
const POLL_MS = 100;

const isLettingGo = ({ live, hold, status }: ThreadRow) =>
  live && (hold === "pause" || status === "complete" || status === "cancelled");

/** Waits for the lease to be released, as a run holds its thread and folder briefly after it pauses or ends. */
export async function afterLettingGo({ db }: Pick<Reader, "db">, reference: string): Promise<ThreadRow> {
  const giveUpAt = Date.now() + LIMIT_MS;
  let row = await findThread(db.query, reference);
  assertNoChild(row);
  while (isLettingGo(row) && Date.now() < giveUpAt) {
    await sleep(POLL_MS);
    row = await findThread(db.query, row.id);
  }
  return row;
}
