import type { Picture } from "../db/entries.js";
import { blocksOfType, type Message, type Prompt, type UserBlock } from "./chat.js";

/* A prompt refers to its pictures by number until it is sent, so that their bytes are not counted as text. */

const UNSEEN = "[You are not shown the picture, as this model takes none. Learn what you need of it in another way.]";

export const picturesIn = ({ messages }: Pick<Prompt, "messages">): Picture[] =>
  messages.flatMap(({ role, blocks }) =>
    role === "user" ? blocksOfType(blocks, "result").flatMap(({ pictures = [] }) => pictures) : [],
  );

/** Estimates tokens as Anthropic counts them. Other providers count fewer for a large picture, and more for a small. */
export const likelyTokens = ({ width, height }: Picture): number => Math.max(300, Math.ceil((width * height) / 750));

/**
 * An upper bound on every provider's documented count. Gemini 3 counts 1,120 for the smallest picture, and OpenAI up to
 * 2.5 for each 32×32 patch. OpenAI counts up to 48,169 for gpt-4o-mini, to make up for that model's low price.
 */
export function mostTokens({ width, height }: Picture, model: string): number {
  return /gpt-4o-mini/.test(model) ? 48_200 : Math.max(1600, Math.ceil((width * height) / 380));
}

/** Adds the pictures for a model with vision. They follow the results, as few protocols allow one inside a result. */
export function withPictures(prompt: Prompt, base64: ReadonlyMap<number, string>): Prompt {
  const messages = prompt.messages.map((message): Message => {
    if (message.role !== "user") return message;
    const results = blocksOfType(message.blocks, "result");
    const images = results.flatMap(({ pictures = [] }) =>
      pictures.map(({ id, mime }): UserBlock => ({ type: "image", mime, base64: base64.get(id) ?? "" })),
    );
    return { ...message, blocks: message.blocks.toSpliced(results.length, 0, ...images) };
  });
  return { ...prompt, messages };
}

/** Replaces the pictures with a note for a model without vision. Each result already says what its picture is. */
export function withoutPictures(prompt: Prompt): Prompt {
  const unseen = (block: UserBlock): UserBlock =>
    block.type === "result" && block.pictures
      ? { ...block, text: `${block.text}\n${UNSEEN}`, pictures: undefined }
      : block;
  const messages = prompt.messages.map((message) =>
    message.role === "user" ? { ...message, blocks: message.blocks.map(unseen) } : message,
  );
  return { ...prompt, messages };
}
