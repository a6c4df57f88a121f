import { nearlySpent } from "../budget/limits.js";
import { wordEvent } from "../events/events.js";
import { isOnlyAPart } from "../job/settings.js";
import type { Using } from "../run/context.js";
import type { State } from "../state.js";
import { describeState } from "../status/describe.js";
import { notify } from "../status/notify.js";
import type { Run } from "./run.js";

/** Warns in the log and through the owner's hook when four fifths of a budget are spent, once for each budget. */
export async function warnOfBudget(
  state: State,
  run: Run,
  context: Using<"budget" | "saveFindings" | "record" | "settings">,
): Promise<void> {
  const { warned = [], shares } = context.settings;
  if (isOnlyAPart(shares)) return;
  const fresh = nearlySpent(context.budget, run.ledger.spent).filter((budget) => !warned.includes(budget));
  if (fresh.length === 0) return;
  await context.saveFindings({ warned: [...warned, ...fresh] });
  const event = { type: "budget_nearly_spent" as const, budgets: fresh.join(", ") };
  await context.record(event);
  const reason = wordEvent(event).text;
  const status = describeState(run.services.home, run.row, { ...state, reason }, context.settings, run.ledger.spent);
  run.inBackground(() => notify(run.services.env, state.job, status, "budget", context.record));
}
