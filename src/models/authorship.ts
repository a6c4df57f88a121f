import { digest } from "../base/text.js";
import { blocksOfType, type Message, type Prompt, type ReplyBlock, type UserBlock } from "./chat.js";

const PORTABLE_ID = /^[\w-]{1,40}$/;

/** Drops other models' signatures and renames call ids such as Kimi's `functions.read:0`, which providers refuse. */
export function addressedTo(author: string, prompt: Prompt): Prompt {
  const newIds = new Map<string, string>();
  const renamed = <Block extends ReplyBlock | UserBlock>(block: Block): Block =>
    "id" in block && newIds.has(block.id) ? { ...block, id: newIds.get(block.id) } : block;
  const messages = prompt.messages.map((message): Message => {
    if (message.role === "user") return { ...message, blocks: message.blocks.map(renamed) };
    if (message.author === author) return message;
    for (const { id } of blocksOfType(message.blocks, "call")) {
      if (!PORTABLE_ID.test(id)) newIds.set(id, digest(id).slice(0, 24));
    }
    return { ...message, blocks: withoutOpaque(message.blocks).map(renamed) };
  });
  return { ...prompt, messages };
}

function withoutOpaque(blocks: ReplyBlock[]): ReplyBlock[] {
  return blocks.flatMap((block) => (block.type === "opaque" ? [] : { ...block, extra: undefined }));
}
