import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { gate } from "./world.js";

/** An executor that holds each reply back until `count` are being asked for at once, or were before. */
export function together(count, executor) {
  const all = gate();
  let [now, most] = [0, 0];
  const held = async (request) => {
    most = Math.max(most, ++now);
    if (now === count) all.open();
    await all.opened;
    now--;
    return executor(request);
  };
  return Object.assign(held, { most: () => most });
}

export const isFirstCall = (request) => !request.body.messages.some(({ role }) => role === "assistant");

export const isRedo = ({ text }) => text.includes("An earlier try at this was set aside");

/** The copies of a thread's items that are on the disk. */
export function copiesOf({ env }, thread) {
  const dir = join(env.LONGHAUL_HOME, "items", thread);
  return existsSync(dir) ? readdirSync(dir) : [];
}
