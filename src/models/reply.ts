import { z } from "zod";
import { oneLine } from "../base/text.js";
import type { Answer, Failure, Usage } from "./chat.js";
import { classify } from "./failures.js";

const tokens = z.number().nonnegative().catch(0);

const usageSchema = z.object({
  prompt_tokens: z.number().positive(),
  completion_tokens: tokens,
  total_tokens: tokens,
  cost: z.number().positive().optional().catch(undefined),
  prompt_tokens_details: z.object({ cached_tokens: tokens }).catch({ cached_tokens: 0 }),
});

const callSchema = z.looseObject({
  id: z.string().catch(""),
  function: z.object({ name: z.string().catch(""), arguments: z.unknown().optional() }),
});

const choiceSchema = z.object({
  finish_reason: z.string().nullish(),
  message: z.looseObject({
    content: z.union([z.string(), z.array(z.object({ text: z.string().catch("") }))]).nullish(),
    tool_calls: z.array(callSchema).nullish(),
  }),
});

const bodySchema = z.object({
  choices: z.array(choiceSchema).catch([]),
  usage: z.unknown().optional(),
  error: z.unknown().optional(),
});

/** Fields that a provider refuses the next turn without. */
export const SENT_BACK = ["reasoning_content", "reasoning_details", "extra_content"];

/** Reads the body of an HTTP 200, which may still be an error or hold nothing. */
export function readReply(body: unknown): Answer | Failure {
  const parsed = bodySchema.safeParse(body);
  if (!parsed.success) {
    return { kind: "transient", message: `the reply is not a chat completion: ${oneLine(String(body), 200)}` };
  }
  const { choices, error } = parsed.data;
  const usage = readUsage(parsed.data.usage);
  const [choice] = choices;
  if (error) {
    const { code: given, status_code } = error as Record<string, unknown>;
    const code = Number(status_code ?? given);
    const failure = classify(code >= 400 && code < 600 ? code : 500, error);
    return { ...failure, usage: usage ?? failure.usage };
  }
  if (!choice) return { kind: "transient", message: "the reply has no usable choices", usage };
  if (choice.finish_reason === "error") return { kind: "transient", message: "the reply ended in an error", usage };

  const { content, tool_calls } = choice.message;
  const cutOff = choice.finish_reason === "length" || choice.finish_reason === "content_filter";
  const calls = (cutOff ? [] : (tool_calls ?? [])).map((call) => ({
    id: call.id,
    name: call.function.name,
    args: argumentsText(call.function.arguments),
    extra: sentBack(call),
  }));
  const text = Array.isArray(content) ? content.map((part) => part.text).join("") : (content ?? "");
  return { kind: "answer", text, calls, extra: sentBack(choice.message), cutOff, usage };
}

/** Some providers leave reasoning out of `completion_tokens`, and it shows only in the total. */
export function readUsage(reported: unknown): Usage | undefined {
  const usage = usageSchema.safeParse(reported).data;
  if (!usage) return undefined;
  return {
    input: usage.prompt_tokens,
    cost: usage.cost,
    cached: Math.min(usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens),
    output: Math.max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens),
  };
}

const argumentsText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value ?? {}));

function sentBack(source: Record<string, unknown>): Record<string, unknown> | undefined {
  const entries = SENT_BACK.filter((key) => source[key] != null).map((key) => [key, source[key]]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
