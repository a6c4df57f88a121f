import { canonicalJson, digest, oneLine } from "../base/text.js";
import type { Effect } from "../db/effects.js";

export const describeEffect = ({ tool, args }: Pick<Effect, "tool" | "args">): string =>
  `${tool} ${oneLine(args, 300)}`;

export const undoneLine = (effect: Effect): string => `UNDONE, so no longer in effect: ${describeEffect(effect)}`;

/** A digest of a call that ignores the order of its arguments. */
export const markOfCall = (tool: string, args: unknown): string => digest([tool, canonicalJson(args)]);
