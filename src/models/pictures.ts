import type { Picture } from "../db/entries.js";
import { blocksOfType, type Message, type Prompt, type UserBlock } from "./chat.js";

/* A prompt names its pictures by number until it is sent, so that measuring it does not take their bytes for text. */

const UNSEEN = "[You are not shown the picture, as this model takes none. Learn what you need of it in another way.]";

export const picturesIn = ({ messages }: Pick<Prompt, "messages">): Picture[] =>
  messages.flatMap(({ role, blocks }) =>
    role === "user" ? blocksOfType(blocks, "result").flatMap(({ pictures = [] }) => pictures) : [],
  );

/** About what Anthropic counts. The others count less for a large picture, and more for a small one. */
export const likelyTokens = ({ width, height }: Picture): number => Math.max(300, Math.ceil((width * height) / 750));

/**
 * No less than any provider's documented count. Gemini 3 counts 1,120 for the smallest picture, and OpenAI up to 2.5 for
 * each 32×32 patch. For gpt-4o-mini it counts up to 48,169, to make up for that model's low price.
 */
export function mostTokens({ width, height }: Picture, model: string): number {
  return /gpt-4o-mini/.test(model) ? 48_200 : Math.max(1600, Math.ceil((width * height) / 380));
}

/** The prompt for a model that sees. Few protocols take a picture inside a result, so each follows the results. */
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

/** The prompt for a model that does not. Each result already says what its picture is. */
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
