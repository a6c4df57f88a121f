import type { Call, Opaque, OpaqueBlock, Picture, TextBlock } from "../db/entries.js";

/* A conversation in no provider's format. Each adapter maps it to one protocol. */

export interface ImageBlock {
  type: "image";
  mime: string;
  base64: string;
}

export interface CallBlock extends Call {
  type: "call";
  extra?: Opaque;
}

export interface ResultBlock {
  type: "result";
  /** The id and the name of the call that it answers. */
  id: string;
  name: string;
  text: string;
  /** The pictures become image blocks just before the prompt is sent. */
  pictures?: Picture[];
}

export type UserBlock = TextBlock | ImageBlock | ResultBlock;
export type ReplyBlock = TextBlock | CallBlock | OpaqueBlock;

/** In a user message, results come before the other blocks. */
export interface UserMessage {
  role: "user";
  blocks: UserBlock[];
}

export interface AssistantMessage {
  role: "assistant";
  blocks: ReplyBlock[];
  /** The protocol and the model that wrote its opaque data. No other model is sent that data. */
  author: string;
}

export type Message = UserMessage | AssistantMessage;

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

export interface Prompt {
  system: string;
  /** The roles alternate, and the user's is first. */
  messages: Message[];
  tools: ToolSpec[];
  /** Asks the provider to force a tool call, if it supports that. */
  insist?: boolean;
}

export const userSays = (text: string): UserMessage => ({ role: "user", blocks: [{ type: "text", text }] });

export const dataUrl = ({ mime, base64 }: ImageBlock): string => `data:${mime};base64,${base64}`;

export function blocksOfType<Block extends { type: string }, Type extends Block["type"]>(blocks: Block[], type: Type) {
  return blocks.filter((block): block is Extract<Block, { type: Type }> => block.type === type);
}

/** `input` includes what was read from the cache and written to it, and `output` includes reasoning. */
export interface Usage {
  input: number;
  cached: number;
  written?: number;
  output: number;
  /** What the provider says that it charged, in US dollars. */
  cost?: number;
}

export const NO_USAGE: Usage = { input: 0, cached: 0, output: 0 };

export interface Answer {
  kind: "answer";
  text: string;
  calls: Call[];
  /** The reply in its order, with its reasoning and signatures. Absent if it has neither. */
  signed?: { author: string; blocks: ReplyBlock[] };
  /** The reply ran into the output limit. Its calls have been dropped. */
  cutOff: boolean;
  /** From the X-Balance-Available header. */
  balance?: number;
  usage?: Usage;
}

export type FailureKind =
  /** The call may succeed if it is tried again. */
  | "transient"
  /** The prompt does not fit in the context window. */
  | "overflow"
  /** HTTP 413 that does not mention a context window. A proxy can send this for reasons of its own. */
  | "too_large"
  /** The provider will not take something in the prompt. */
  | "rejected"
  /** The provider's filter stopped the reply, or the model declined to give one. */
  | "filtered"
  /** The provider stopped the work for safety. Only the owner may allow the request to be sent again, in any form. */
  | "safety_stop"
  /** Reasoning used up the output limit before the model had said anything. */
  | "exhausted"
  /** Only the owner can fix the cause: a key, credit, a model's name or a setting. */
  | "refused";

export interface CallFailure {
  kind: FailureKind;
  /** In the provider's words. */
  message: string;
  /** The HTTP status, or the one that an error inside a stream stands for. */
  status?: number;
  /** For `refused`: what the owner must look at. */
  cause?: "key" | "credit" | "model" | "setting";
  /** For `transient`: no connection could be made, or it broke before any answer. */
  network?: "unreachable" | "dropped";
  /** How long the provider asked the caller to wait. */
  waitMs?: number;
  /** The most tokens that the provider says a request may have. */
  window?: number;
  /** The highest output limit that the provider takes, if it has refused a higher one. */
  outputCap?: number;
  /** Absent when the provider may have done work that it never reported. */
  usage?: Usage;
}

export interface CallOptions {
  maxOutputTokens: number;
  signal: AbortSignal;
  /** Called with the number of bytes of the reply that have arrived. */
  onProgress?(bytes: number): void;
}

/** One attempt at one call. The caller owns retries, as each attempt must be reserved and charged. */
export type Chat = (prompt: Prompt, options: CallOptions) => Promise<Answer | CallFailure>;
