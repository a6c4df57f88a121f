import { homeFolder } from "../base/environment.js";
import { openDatabase } from "../db/open.js";
import { logUnowned } from "../db/transcript.js";
import { notify } from "./notify.js";
import { openThread, readStatus } from "./read.js";

/* The program that `watchForCrash` leaves behind. Usage: announce-crash.js THREAD */

const { env } = process;
const [id = ""] = process.argv.slice(2);
const db = openDatabase(env);
try {
  const reader = { db, home: homeFolder(env) };
  const thread = await openThread(reader, id);
  const status = await readStatus(reader, thread);
  // Another process may have taken the thread over by now.
  if (status.status !== "running")
    await notify(env, thread.state.job, status, "stop", (event) => logUnowned(db.query, id, event));
} finally {
  await db.close();
}
