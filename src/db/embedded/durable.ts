import { existsSync, fdatasyncSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Extension, PGlite } from "@electric-sql/pglite";
import { vector } from "@electric-sql/pglite-pgvector";
import { syncChanges, syncPath } from "../../base/sync.js";

/*
 * Opens PGlite so that a commit is on the disk before it is acknowledged. By default PGlite starts Postgres with
 * syncing off, and gives it a file system that ignores requests to sync.
 */

/** `-F` turns syncing off. The WAL's default method, `fdatasync`, never reaches the file system in PGlite. */
const START_PARAMS = [...PGlite.defaultStartParams.filter((each) => each !== "-F"), "-c", "wal_sync_method=fsync"];

/** The parts of Emscripten's file system for Node that are used here. They are no public API of PGlite. */
interface NodeFs {
  realPath(node: object): string;
  stream_ops: { fsync?(stream: { nfd: number; node: { isFolder: boolean } }): number };
}

/** The caller must hold the helper's lock. */
export async function openDurably(data: string): Promise<PGlite> {
  if (!existsSync(data)) await create(data);
  // Postgres refuses to start if a power cut has left this file empty. The helper's lock keeps other processes out.
  await rm(join(data, "postmaster.pid"), { force: true });
  return PGlite.create(data, { startParams: START_PARAMS, extensions: { vector, syncing } });
}

/** The directory is built under another name and then renamed, so that a crash leaves nothing half made. */
async function create(data: string): Promise<void> {
  const draft = `${data}.new`;
  await rm(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  await syncChanges(draft, ["."]);
  await rename(draft, data);
  // The folders above may be new too, and a new folder can vanish with all that is in it.
  for (let below = data; below !== dirname(below); below = dirname(below)) syncPath(dirname(below));
}

/** An extension is set up before Postgres starts, so the recovery after a crash is synced too. */
const syncing: Extension = {
  name: "syncing",
  setup: async (_db, options) => ({
    emscriptenOpts: { ...options, preRun: [...options.preRun, ({ NODEFS }: { NODEFS: NodeFs }) => addSync(NODEFS)] },
  }),
};

function addSync(files: NodeFs): void {
  files.stream_ops.fsync = ({ nfd, node }) => {
    try {
      if (node.isFolder) syncPath(files.realPath(node));
      else fdatasyncSync(nfd);
      return 0;
    } catch (error) {
      // A failed sync may have dropped the write, so Postgres must recover from its log. Clients start a new helper.
      console.error(error);
      process.exit(1);
    }
  };
}
