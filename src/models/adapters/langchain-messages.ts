import { AIMessage, type BaseMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import type { Prompt } from "../chat.js";
import { contentParts, type PlainMessage, plainMessages } from "../plain-messages.js";

/** A supplied model's own content blocks and extras, which hold its reasoning and signatures. */
export type Kept = { langchain?: Partial<Pick<AIMessage, "content" | "additional_kwargs">> };

/** The conversation in the form that any LangChain chat model takes. */
export const langChainMessages = (prompt: Prompt): BaseMessage[] => plainMessages(prompt).map(toLangChain);

function toLangChain(message: PlainMessage & Kept): BaseMessage {
  if (message.role === "system") return new SystemMessage(message.content);
  if (message.role === "tool") return new ToolMessage(message.content, message.tool_call_id);
  if (message.role !== "assistant")
    return new HumanMessage({ content: message.images ? contentParts(message) : message.content });
  const tool_calls = message.tool_calls?.map(({ id, function: { name, arguments: json } }) => ({
    id,
    name,
    args: JSON.parse(json),
  }));
  return new AIMessage({ content: message.content ?? "", ...message.langchain, tool_calls });
}
