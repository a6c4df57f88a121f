import { join } from "node:path";
import { giveUp, making, obliging, plan } from "./calls.js";
import { linesWith, ownersHome, rescue, rescueCommandsIn, shellOf, storedFor } from "./repositories.js";
import { database, inPlace, scratch, world } from "./world.js";

export const milestones = [making("m")];

/** Makes these calls, gives up, and so has them undone. */
export const undoing = (...calls) => ({
  planner: [plan(milestones)],
  executor: [[...calls, giveUp("undo")], obliging],
});

/** A world whose owner has a git identity, and has run `script` in the folder. */
export async function ownersWorld(model, files, script = "", env = {}) {
  const home = ownersHome(scratch());
  const w = await world(model, files, { HOME: home, ...env });
  const sh = (lines, path = ".") => shellOf(home)(join(w.folder, path), lines);
  await sh(script.replaceAll("$ROOT", w.root));
  const thread = async () => (await w.longhaul.status(w.name)).thread;
  return {
    ...w,
    sh,
    thread,
    stored: async () => storedFor(database(w.env).query, await thread(), w.root),
    /** The words with this start that the rescue commands in a text bring back. */
    recoverable: async (start, text) => linesWith(start, await rescue(rescueCommandsIn(text), w.root)),
  };
}

export const ownersWorldInPlace = (...given) => ownersWorld(...given).then(inPlace);
