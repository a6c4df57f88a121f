/** A milestone's text as a person reads it, with words in place of the placeholders that each item fills in. */
export const withoutPlaceholders = (text: string): string =>
  text.replace(/\{(item|stem)\}/g, "each item").replaceAll("{index}", "N");
