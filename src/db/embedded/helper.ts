import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { messageOf } from "../../base/errors.js";
import { embeddedPaths } from "./launch.js";
import { SOCKET_NAME, takeLock } from "./lock.js";
import { Pooler } from "./pooler.js";

/*
 * The process that owns a home's PGlite directory and serves it on a private socket. It exits when it is idle, or when
 * the home has been deleted. Usage: helper.js HOME [IDLE_MS]
 */

/** Starting takes over a second, so the helper stays up through a person's usual pause between two commands. */
const IDLE_EXIT_MS = 5 * 60_000;
const UPKEEP_EVERY_MS = 60_000;
/** Socket paths end at about 100 bytes, of which the folder and socket names take 25. */
const MAX_ROOT_BYTES = 72;

// By default V8 soon compiles much of Postgres a second time, which doubles the cost of the first thousand statements.
setFlagsFromString("--wasm-tiering-budget=1000000000");

const [home = "", idleArgument] = process.argv.slice(2);
const idleExitMs = Number(idleArgument ?? IDLE_EXIT_MS);
const paths = embeddedPaths(home);
const fits = Buffer.byteLength(paths.root) <= MAX_ROOT_BYTES;
const socketFolder = await mkdtemp(fits ? join(paths.root, "s-") : "/tmp/longhaul-");
process.on("exit", () => rmSync(socketFolder, { recursive: true, force: true }));

const pooler = new Pooler();
await once(createServer((socket) => pooler.serve(socket)).listen(join(socketFolder, SOCKET_NAME)), "listening");
if (!(await takeLock(paths.locks, socketFolder))) process.exit(0);
await writeFile(join(paths.root, "helper.pid"), String(process.pid));

try {
  const { openDurably } = await import("./durable.js");
  pooler.open(await openDurably(paths.data));
} catch (error) {
  console.error(error);
  pooler.refuse(`the embedded database cannot open (${messageOf(error)}). See ${paths.log}`);
  // The delay lets waiting clients receive the error. The next command gets a new helper, as the cause may be fixed by
  // then.
  setTimeout(() => process.exit(0), 500);
}

// The socket keeps listening, and so keeps the lock, until the directory is closed.
const shutDown = () => pooler.close().finally(() => process.exit(0));
process.once("SIGTERM", shutDown);
setInterval(() => (pooler.idleMs > idleExitMs || !existsSync(paths.root)) && shutDown(), 1000);
// PGlite has no background workers. Without this, its WAL and its dead rows would grow without limit.
setInterval(() => pooler.upkeep(), UPKEEP_EVERY_MS);
