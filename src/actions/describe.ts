import { oneLine } from "../base/text.js";
import type { Effect } from "../db/effects.js";

export const describeEffect = ({ tool, args }: Pick<Effect, "tool" | "args">): string =>
  `${tool} ${oneLine(args, 300)}`;

export const undoneLine = (effect: Effect): string => `UNDONE, so no longer in effect: ${describeEffect(effect)}`;
