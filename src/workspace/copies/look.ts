import { listSome } from "../../base/text.js";
import type { Loss } from "./losses.js";
import type { SafetyCopies } from "./safety-copies.js";
import type { Log } from "./undo-losses.js";

/* Finds out what has become of the files that no snapshot holds, and tells the owner. */

interface Occasion {
  /** Whether a file changed after the call in flight had ended. Undefined if the folder is at rest. */
  isLater?: (path: string) => boolean;
  inSnapshot(path: string): boolean;
}

export async function lookAtCopies(copies: SafetyCopies, { isLater, inSnapshot }: Occasion, log: Log): Promise<void> {
  const earlier = isLater && (await copies.keepEarlierVersions((path) => isLater(path) && !inSnapshot(path)));
  if (earlier) {
    const paths = listSome(earlier.files.map(({ path }) => path));
    await log({ type: "earlier_kept", paths, command: copies.losses.commandToGet(earlier) });
  }
  const byPerson = isLater ?? (() => true);
  const loss = await copies.look(byPerson, inSnapshot);
  if (loss) await logLoss(copies, loss, log);
}

export async function logLoss({ losses }: SafetyCopies, loss: Loss, log: Log): Promise<void> {
  const paths = loss.files.map(({ path }) => path);
  const copied = paths.filter((path) => losses.hasCopy(loss, path));
  const uncopied = paths.filter((path) => !losses.hasCopy(loss, path));
  if (copied.length > 0) await log({ type: "copy_kept", paths: listSome(copied), command: losses.commandToGet(loss) });
  if (uncopied.length > 0) await log({ type: "lost_for_good", paths: listSome(uncopied), spared: "" });
}
