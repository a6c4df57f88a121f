import { removeTree } from "../base/files.js";
import { Lease } from "../db/lease.js";
import { deleteThreadRows } from "../db/removal.js";
import { copiesOf, gitDirOf, privateFolder, viewDirOf } from "../workspace/location.js";
import type { ThreadServices } from "./services.js";

/** Throws `BusyError` if the thread is running. A folder that it worked in directly is never touched. */
export async function remove({ db, home }: ThreadServices, thread: string): Promise<void> {
  const lease = await Lease.claim(db, thread, () => {});
  await lease.release((query) => deleteThreadRows(query, thread));
  for (const folder of [privateFolder, gitDirOf, viewDirOf, copiesOf]) await removeTree(folder(home, thread));
}
