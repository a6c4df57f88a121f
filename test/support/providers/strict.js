/** A request that the real provider refuses. `details` may hold `status` (400 otherwise), `param` and `code`. */
export class Malformed extends Error {
  constructor(message, details = {}) {
    super(message);
    this.details = details;
  }
}

export function refuse(message, details) {
  throw new Malformed(message, details);
}

export const names = (list) => list.trim().split(/\s+/);

export const unknownField = (object, known) => Object.keys(object ?? {}).find((name) => !known.includes(name));

export const repeated = (values) => values.find((value, index) => values.indexOf(value) !== index);

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** The text of content that is a string or a list of parts. */
export const textOf = (content) =>
  Array.isArray(content) ? content.flatMap((part) => part.text ?? []).join("\n") : (content ?? "");
