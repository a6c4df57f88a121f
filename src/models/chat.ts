import type { Call } from "../db/entries.js";

/** A Chat Completions message as it is sent. Assistant messages may carry a provider's own fields too. */
export type Message =
  | { role: "system" | "user"; content: string }
  | { role: "assistant"; content: string | null; tool_calls?: WireCall[] }
  | { role: "tool"; tool_call_id: string; content: string };

export interface WireCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

export interface Prompt {
  messages: Message[];
  tools: ToolSpec[];
  /** Asks the provider to allow no reply but a call, where it can. */
  insist?: boolean;
}

/** `input` includes `cached`, and `output` includes reasoning. */
export interface Usage {
  input: number;
  cached: number;
  output: number;
  /** What the provider says that it charged, in US dollars. */
  cost?: number;
}

export interface Answer {
  kind: "answer";
  text: string;
  calls: Call[];
  /** Reasoning and signatures, which some providers refuse to go on without. */
  extra?: Record<string, unknown>;
  /** The reply ran into the output limit. Its calls have been dropped. */
  cutOff: boolean;
  /** From the X-Balance-Available header. */
  balance?: number;
  usage?: Usage;
}

export interface Failure {
  /** `transient` may pass if tried again, `overflow` needs a shorter prompt, and `refused` needs a person. */
  kind: "transient" | "overflow" | "refused";
  message: string;
  /** How long the provider asked to be left alone. */
  waitMs?: number;
  /** The context window that the provider named. */
  window?: number;
  /** Absent when the provider may have done work that it never reported. */
  usage?: Usage;
}

export const NO_USAGE: Usage = { input: 0, cached: 0, output: 0 };

export type Chat = (prompt: Prompt, maxOutputTokens: number, signal: AbortSignal) => Promise<Answer | Failure>;
