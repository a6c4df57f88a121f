import type { Form } from "../plan/improvement.js";

/** Matches a standalone number that is not part of a name, a path or a version. A unit may follow it. */
const NUMBER = /(?<![\w./-])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[+-]?\d+)?(?!\d|\.\d)/gi;

const toNumber = (text = "") => (text.trim() === "" ? Number.NaN : Number(text.replace(/,(?=\d{3}(?!\d))/g, "")));

/**
 * The last number that a benchmark has printed. Undefined if there is none.
 * @param matches A regular expression whose first group is the number.
 */
export function numberIn(output: string, matches?: string): { value: number; form: Form } | undefined {
  const found =
    matches === undefined
      ? output.split("\n").flatMap(lastNumberOfLine)
      : [...output.matchAll(new RegExp(matches, "gm"))].map(([, group]) => ({ value: toNumber(group), label: "" }));
  const last = found.at(-1);
  if (!last || !Number.isFinite(last.value)) return undefined;
  const isOnlyOne = found.filter(({ label }) => label === last.label).length === 1;
  return { value: last.value, form: { label: last.label, isOnlyOne } };
}

/** Finds a line's last number. Its label is the word before it and the word after it, which is often its unit. */
function lastNumberOfLine(whole: string): { value: number; label: string }[] {
  const line = whole.slice(-1000);
  const match = [...line.matchAll(NUMBER)].at(-1);
  if (!match) return [];
  const before =
    line
      .slice(0, match.index)
      .match(/\p{L}+/gu)
      ?.at(-1) ?? "";
  const after = /\p{L}+/u.exec(line.slice(match.index + match[0].length))?.[0] ?? "";
  return [{ value: toNumber(match[0]), label: `${before} … ${after}`.trim() }];
}

/** Says why a number is not the one measured at the start, if it is not. The code under test can print numbers too. */
export function whyOtherNumber(form: Form, atStart: Form): string | undefined {
  if (form.label !== atStart.label)
    return `its last number now stands in "${form.label}", and not in "${atStart.label}"`;
  return atStart.isOnlyOne && !form.isOnlyOne ? "it now prints its number more than once" : undefined;
}
