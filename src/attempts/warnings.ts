import { listSome } from "../base/text.js";
import { unmatchedAmong } from "../checkout/unmatched.js";
import { shortenedIn } from "../context/prompts/guidance.js";
import { shellOf } from "../job/shell.js";
import { patternsOf } from "../plan/plan.js";
import type { Using } from "../run/context.js";
import type { State } from "../state.js";
import { controlsFor, toolsFor, tooManyFor } from "../tools/toolbox.js";

/** A warning for each of these patterns that protects nothing. */
export async function unmatchedPatterns({ checkout }: Using<"checkout">, patterns: string[]) {
  const found = await unmatchedAmong(checkout.folder, patterns, () => checkout.listFiles({ withHidden: true }));
  return found.map((unmatched) => ({ type: "pattern_unmatched" as const, ...unmatched }));
}

/** Warns before the work if the owner's protection covers less than the owner may expect. */
export async function warnOfWeakProtection({ job, plan }: State, run: Using<"record" | "services" | "checkout">) {
  for (const event of await unmatchedPatterns(run, Object.values(patternsOf(job, plan)).flat()))
    await run.record(event);
  if (!run.checkout.protection.hidesAny) return;
  if (Object.keys(job.mcp).length > 0 || run.services.tools?.length)
    await run.record({ type: "hidden_within_reach", by: "the outside tools" });
  if (shellOf(job).network) await run.record({ type: "hidden_within_reach", by: "code that uses the network" });
}

/** Warns at the start of a run about guidance, caches and tools that exist but that the executor does not get. */
export async function warnOfWhatModelsLack(
  run: Using<"folder" | "job" | "model" | "outside" | "record" | "checkout" | "sizes">,
) {
  const { guidance } = run.folder;
  for (const problem of [...guidance.problems, ...shortenedIn(guidance, run.sizes("executor").documentChars)])
    await run.record({ type: "guidance_left_out", problem });

  const { caches } = run.checkout.shell;
  if (caches && !caches.canLayer) await caches.layers();
  for (const path of caches?.cold ?? []) await run.record({ type: "cache_is_cold", path });
  const { name: model, provider } = run.model("executor");
  const tools = [...toolsFor(run.job, run.checkout.shell, run.outside), ...controlsFor(run.job, run.outside)];
  const surplus = tooManyFor(provider, tools).map(({ name }) => name);
  if (surplus.length > 0)
    await run.record({ type: "too_many_tools", model, count: tools.length, tools: listSome(surplus, 30) });
}
