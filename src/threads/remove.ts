import { removeTree } from "../base/files.js";
import { Lease } from "../db/lease.js";
import { deleteThreadRows } from "../db/removal.js";
import { copiesOf, gitDirOf, privateFolder } from "../workspace/location.js";
import type { ThreadServices } from "./services.js";

/** Throws `BusyError` if the thread is running. A folder that it worked in directly is never touched. */
export async function remove({ db, home }: ThreadServices, thread: string): Promise<void> {
  const lease = await Lease.claim(db, thread, () => {});
  await lease.release((query) => deleteThreadRows(query, thread));
  for (const folder of [privateFolder(home, thread), gitDirOf(home, thread), copiesOf(home, thread)])
    await removeTree(folder);
}
