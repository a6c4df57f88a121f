import { sections } from "../context/prompts/shared.js";

/** A section's parts are shown in this order. In `text` and `items`, backticks mark code. */
export interface Section {
  title?: string;
  text?: string;
  items?: string[];
  checklist?: { done: boolean; text: string }[];
  verbatim?: string;
}

export interface Report {
  title: string;
  sections: Section[];
}

/** An item's further lines are indented, so that they stay in it. */
const list = (items: string[]) => items.map((item) => `- ${item.replace(/\n */g, "\n  ")}`).join("\n");

export function asMarkdown(report: Report): string {
  const parts = report.sections.flatMap(({ title, text, items, checklist, verbatim }) => [
    title && `## ${title}`,
    text,
    // The block is indented and not fenced, so that no text in it can close it. After a list it would join that.
    verbatim?.replace(/^/gm, "    "),
    items && list(items),
    checklist && list(checklist.map((item) => `[${item.done ? "x" : " "}] ${item.text}`)),
  ]);
  return sections(`# ${report.title}`, ...parts);
}
