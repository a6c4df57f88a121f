import { createHash, randomUUID } from "node:crypto";
import { UsageError } from "../base/errors.js";
import { canonicalJson } from "../base/text.js";

const MAX_NAME_CHARS = 200;

export function checkName(name: string | undefined): void {
  if (name !== undefined && (!name.trim() || name.length > MAX_NAME_CHARS)) {
    throw new UsageError(`A name has 1 to ${MAX_NAME_CHARS} characters.`);
  }
}

/**
 * The id of the thread that a request makes. It is the same each time that a client sends the request under the same
 * key, so a retry finds the thread and makes no second one.
 */
export function idFor(request: unknown, key: string = randomUUID()): string {
  const hex = createHash("sha256")
    .update(canonicalJson([request, key]))
    .digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}
