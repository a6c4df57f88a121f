import { type AssistantMessage, blocksOfType, dataUrl, type Message, type Prompt, type UserMessage } from "./chat.js";

/** A Chat Completions message. `show` gives every prompt in this form. `images` are data URLs. */
export type PlainMessage =
  | { role: "system" | "user"; content: string; images?: string[] }
  | { role: "assistant"; content: string | null; tool_calls?: PlainCall[] }
  | { role: "tool"; tool_call_id: string; content: string };

export interface PlainCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export const plainTurns = (messages: Message[]): PlainMessage[] =>
  messages.flatMap((message) => (message.role === "user" ? fromUser(message) : fromAssistant(message)));

export const plainMessages = ({ system, messages }: Prompt): PlainMessage[] => [
  { role: "system", content: system },
  ...plainTurns(messages),
];

/** A user message's texts are joined, as many chat templates insist that roles alternate. */
function fromUser({ blocks }: UserMessage): PlainMessage[] {
  const results = blocksOfType(blocks, "result").map(({ id, text }) => ({
    role: "tool" as const,
    tool_call_id: id,
    content: text,
  }));
  const texts = blocksOfType(blocks, "text").map(({ text }) => text);
  const images = blocksOfType(blocks, "image").map(dataUrl);
  if (texts.length + images.length === 0) return results;
  return [...results, { role: "user", content: texts.join("\n\n"), ...(images.length > 0 && { images }) }];
}

/** A message's content as the list of parts that Chat Completions and LangChain both take. */
export function contentParts({ content, images = [] }: { content: string; images?: string[] }) {
  const pictures = images.map((url) => ({ type: "image_url", image_url: { url } }));
  return content ? [{ type: "text", text: content }, ...pictures] : pictures;
}

function fromAssistant({ blocks }: AssistantMessage): PlainMessage {
  const calls = blocksOfType(blocks, "call").map(({ id, name, args, extra }) => ({
    ...extra,
    id,
    type: "function" as const,
    function: { name, arguments: args },
  }));
  const texts = blocksOfType(blocks, "text").map(({ text }) => text);
  return {
    ...Object.assign({}, ...blocksOfType(blocks, "opaque").map(({ data }) => data)),
    role: "assistant",
    content: texts.join("") || null,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}
