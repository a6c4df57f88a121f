export interface RequestMessage {
  role: string;
  content?: string | { text: string }[] | null;
  tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

export const textOf = ({ content }: RequestMessage): string =>
  Array.isArray(content) ? content.map(({ text }) => text).join("") : (content ?? "");

/** Returns the first fault in a conversation for which a real provider would answer 400. */
export function conversationFault(messages: RequestMessage[]): string | undefined {
  const used = new Set<string>();
  let open: string[] = [];
  for (const message of messages) {
    if (!textOf(message).isWellFormed()) return "a message holds a lone surrogate";
    if (message.role === "tool") {
      if (!open.includes(message.tool_call_id ?? "")) return "a tool result has no call";
      open = open.filter((id) => id !== message.tool_call_id);
      continue;
    }
    if (open.length > 0) return "a tool call has no result";
    if (!message.content && !message.tool_calls?.length) return "a message is empty";
    for (const { id, function: called } of message.tool_calls ?? []) {
      if (!id || used.has(id)) return "a tool call's id is empty or repeated";
      try {
        JSON.parse(called.arguments);
      } catch {
        return "a tool call's arguments are not JSON";
      }
      used.add(id);
      open.push(id);
    }
  }
  return open.length > 0 ? "a tool call has no result" : undefined;
}
