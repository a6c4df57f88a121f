import { dismissChildren } from "../attempts/children/retirement.js";
import { removeFilesOf } from "../checkout/discard.js";
import { deleteThreadRows } from "../db/removal.js";
import { Run } from "../graph/run.js";
import type { ThreadServices } from "./services.js";

/** Deletes a thread and its children, but never a folder that it worked in directly. Throws `BusyError` if it runs. */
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
