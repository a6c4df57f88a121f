const PLACEHOLDER = /\{([\w.]+)\}/g;

/**
 * Fills `{customer}` and `{result.id}` in a key or in another tool's arguments. A placeholder that stands alone keeps
 * its value's type. A missing value throws, as an incomplete key could be the same for different actions.
 */
export function fillTemplate(template: unknown, values: Record<string, unknown>): unknown {
  const lookUp = (path: string) => {
    const value = path
      .split(".")
      .reduce<unknown>((from, key) => (Object.hasOwn(Object(from), key) ? Object(from)[key] : undefined), values);
    if (value === undefined || value === null) throw new Error(`there is no value for {${path}}`);
    return value;
  };
  if (typeof template === "string") {
    const [, alone] = /^\{([\w.]+)\}$/.exec(template) ?? [];
    return alone ? lookUp(alone) : template.replace(PLACEHOLDER, (_, path) => asText(lookUp(path)));
  }
  if (Array.isArray(template)) return template.map((item) => fillTemplate(item, values));
  if (typeof template !== "object" || template === null) return template;
  return Object.fromEntries(Object.entries(template).map(([key, item]) => [key, fillTemplate(item, values)]));
}

export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
