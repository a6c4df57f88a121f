import { readdir, readlink, rm, symlink } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { codeOf } from "../../base/errors.js";

/*
 * PGlite loses committed rows if two processes open one directory, so a helper must hold this lock.
 *
 * The lock is a folder of numbered links to sockets. Its holder is whoever listens behind the highest number.
 * A socket answers while its process is busy or frozen and goes silent when it dies, which a heartbeat file cannot
 * tell apart. A dead holder's link is superseded by a higher number, not removed first, since two processes could both
 * "remove and retake" a name.
 */

/** The name that `pg` expects inside a socket folder. */
export const SOCKET_NAME = ".s.PGSQL.5432";

/** The socket folder of the live holder, if there is one. */
export async function findHolder(locks: string): Promise<string | undefined> {
  return liveTarget(locks, await highest(locks));
}

/** Takes the lock for a socket that is already listening. False if another helper has it. */
export async function takeLock(locks: string, socketFolder: string): Promise<boolean> {
  const previous = await highest(locks);
  if (await liveTarget(locks, previous)) return false;
  try {
    await symlink(socketFolder, join(locks, String(previous + 1)));
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
  // A process that stalled above may have taken a number that was tidied away meanwhile.
  if ((await highest(locks)) !== previous + 1) return false;
  await rm(join(locks, String(previous)), { force: true });
  return true;
}

async function highest(locks: string): Promise<number> {
  return Math.max(0, ...(await readdir(locks)).map(Number).filter(Number.isInteger));
}

async function liveTarget(locks: string, number: number): Promise<string | undefined> {
  const folder = await readlink(join(locks, String(number))).catch(() => undefined);
  if (folder === undefined) return undefined;
  return new Promise((resolve) => {
    const socket = connect(join(folder, SOCKET_NAME), () => {
      socket.destroy();
      resolve(folder);
    });
    socket.on("error", (error) => resolve(/ENOENT|ECONNREFUSED/.test(codeOf(error) ?? "") ? undefined : folder));
  });
}
