import type { Longhaul } from "../../runtime/longhaul.js";
import { withLonghaul } from "../connect.js";
import { type JsonOption, print } from "../output.js";
import { nextCommands } from "../views/status.js";

export async function decide(thread: string, decision: Parameters<Longhaul["decide"]>[1], flags: JsonOption) {
  const status = await withLonghaul((longhaul) => longhaul.decide(thread, decision));
  print(flags, status, `Recorded.\nNext: ${nextCommands(status).join("\n  or: ")}`);
}
