import { execa } from "execa";

/** Whether a program is installed, and succeeds with these arguments. */
export const runs = async (program, ...args) => !(await execa(program, args, { reject: false })).failed;

export const hasPs = await runs("ps", "-A", "-ww", "-o", "args=");

/** The processes whose command line holds this text. */
export async function processesWith(text) {
  const { stdout } = await execa("ps", ["-A", "-ww", "-o", "args="]);
  return stdout.split("\n").filter((line) => line.includes(text));
}
