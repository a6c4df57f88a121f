import { dismissChildren } from "../attempts/children/retirement.js";
import { removeFilesOf } from "../checkout/discard.js";
import { deleteThreadRows } from "../db/removal.js";
import { Run } from "../graph/run.js";
import type { ThreadServices } from "./services.js";

/** Throws `BusyError` if the thread is running. Its children go with it. A folder that it worked in directly is never touched. */
export async function remove(services: ThreadServices, thread: string): Promise<void> {
  const run = await Run.open(services, thread);
  try {
    await dismissChildren({ children: run.children, lease: run.lease, query: services.db.query, thread: run.row }, []);
  } catch (error) {
    await run.close();
    throw error;
  }
  await run.close((query) => deleteThreadRows(query, thread));
  await removeFilesOf(services.home, thread);
}
