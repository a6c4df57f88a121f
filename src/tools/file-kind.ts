import { isUtf8 } from "node:buffer";
import { formatBytes } from "../base/text.js";

const SAMPLE_BYTES = 8000;
/** Text may have a stray control character, but a larger share than this marks a file as binary. */
const MOST_CONTROLS = 0.05;
const PICTURE_TYPES = ["image/png", "image/apng", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/tiff"];

/** Whether these bytes would be unreadable as text. Text in another encoding, or with a single NUL, is not binary. */
export function isBinary(bytes: Buffer): boolean {
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const controls = sample.filter((byte) => byte < 7 || (byte > 13 && byte < 27)).length;
  return controls > Math.max(2, sample.length * MOST_CONTROLS) || (sample.includes(0) && !isUtf8(bytes));
}

export const isUtf16 = (bytes: Buffer): boolean => ["fffe", "feff"].includes(bytes.toString("hex", 0, 2));

/** Detects a file's type, and describes it as in "application/zip, 3 MB". */
export async function kindOf(bytes: Buffer): Promise<{ isPicture: boolean; description: string }> {
  const { fileTypeFromBuffer } = await import("file-type");
  const mime = isUtf16(bytes) ? "text that is not UTF-8 but UTF-16" : (await fileTypeFromBuffer(bytes))?.mime;
  const description = `${mime ?? "of no known type"}, ${formatBytes(bytes.length)}`;
  return { isPicture: PICTURE_TYPES.includes(mime ?? ""), description };
}
