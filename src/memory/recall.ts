import { clip } from "../base/text.js";
import { notes } from "../context/prompts/notes.js";
import { bullets, sections } from "../context/prompts/shared.js";
import { appendNote, type Window } from "../context/window.js";
import { factsByMeaning, factsByWords, saveEmbedding, unembedded } from "../db/facts.js";
import { safetyStop } from "../model-calls/ask.js";
import { reserve } from "../model-calls/reserve.js";
import { byteSize } from "../models/sizes.js";
import type { RunContext, Using } from "../run/context.js";
import { done, type ToolResult } from "../tools/tool.js";
import { searchBranch } from "./episodes.js";
import { listFacts, namespaceOf, projectOf, saveFact } from "./facts.js";

const FACTS_SHOWN = 5;
const EMBEDDED_AT_ONCE = 100;

const projectFor = (run: Using<"job" | "settings" | "thread">) => projectOf(run.job, run.settings, run.thread.root);

const factsOf = (run: Using<"job" | "settings" | "thread">) => namespaceOf(projectFor(run));

export const hasFacts = async (run: Using<"job" | "query" | "settings" | "thread">): Promise<boolean> =>
  (await listFacts(run.query, projectFor(run), 1)).length > 0;

/** Leaves out the live turns. The model sees those, and finding its own last search would hide that it is in a loop. */
export async function recall(run: RunContext, live: Window, text: string, maxChars: number): Promise<string> {
  const facts = await findFacts(run, text);
  const [oldest] = await run.transcript.read(live);
  const past = run.head !== null && oldest && { head: run.head, before: oldest.id };
  const turns = past ? await searchBranch(run.query, past, text, Math.min(1200, Math.floor(maxChars / 8))) : [];
  const remembered =
    facts.length > 0 && `Remembered in this project:\n${clip(bullets(facts), Math.floor(maxChars / 4))}`;
  return sections(remembered, ...turns) || "Nothing was found beyond what you can see.";
}

export async function keepFact(
  run: RunContext,
  fact: string,
  from: { milestone: string; step: number },
): Promise<ToolResult> {
  if (run.settings.dryRun) return done("This is a dry run, so it was not kept.");
  const source = { thread: run.thread.id, ...from };
  await saveFact(run.query, { fact: run.redact(fact), project: projectFor(run), source });
  if (run.job.models.embeddings) await embedWith(run, []);
  return done("Remembered.");
}

/** Offers the model the remembered facts that share words with its task, as it would not think to ask for them. */
export async function appendRelevantFacts(run: RunContext, window: Window, task: string): Promise<Window> {
  const facts = run.job.tools.memory === false ? [] : await factsByWords(run.query, factsOf(run), task, FACTS_SHOWN);
  return facts.length > 0
    ? appendNote(run, window, clip(notes.remembered(facts), run.sizes("executor").deadEndChars))
    : window;
}

async function findFacts(run: RunContext, text: string): Promise<string[]> {
  const { query } = run;
  const byWords = await factsByWords(query, factsOf(run), text, FACTS_SHOWN);
  const [vector] = run.job.models.embeddings ? await embedWith(run, [run.redact(text)]) : [];
  if (!vector) return byWords;
  // An embedding is poor at names and numbers, so the best match by words is kept too.
  const byMeaning = await factsByMeaning(query, factsOf(run), run.model("embeddings").name, vector, FACTS_SHOWN);
  return [...new Set([...byMeaning, ...byWords.slice(0, 1)])];
}

/**
 * Embeds these texts, and in the same call any facts that lack a vector. If the provider fails, it logs a notice and
 * returns no vectors.
 */
async function embedWith(run: RunContext, texts: string[]): Promise<number[][]> {
  const { query } = run;
  const model = run.model("embeddings");
  const facts = await unembedded(query, factsOf(run), model.name, EMBEDDED_AT_ONCE);
  const input = [...facts.map(({ fact }) => fact), ...texts];
  if (input.length === 0) return [];

  const most = { input: Math.ceil(byteSize(input) / 2), cached: 0, output: 0 };
  const { reservation } = await reserve(run, "embeddings", { ...model, maxOutputTokens: 0 }, most.input);
  const { embed } = await import("../models/embeddings.js");
  const outcome = await run.telemetry.modelCall("embeddings", model, run.budget.currency, () =>
    embed(model, input, run.signal),
  );
  await reservation.settle(outcome.usage ?? most, false);
  if (outcome.kind === "safety_stop") throw safetyStop(model, outcome);
  if (outcome.kind !== "vectors") {
    await run.record({ type: "embeddings_failed", model: model.name, problem: outcome.message });
    return [];
  }
  for (const [index, { key }] of facts.entries())
    await saveEmbedding(query, factsOf(run), key, model.name, outcome.vectors[index] ?? []);
  return outcome.vectors.slice(facts.length);
}
