import { clip } from "../base/text.js";

const LINES = 120;
const LINE_CHARS = 400;

/** The lines that lead up to the first error of a job in Actions. A log ends in clean-up, which tells nothing. */
export async function linesBeforeError(lines: AsyncIterable<string>): Promise<string> {
  const kept: string[] = [];
  for await (const line of lines) {
    kept.push(clip(line.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /, ""), LINE_CHARS));
    if (kept.length > LINES) kept.shift();
    if (line.includes("##[error]")) break;
  }
  return kept.join("\n");
}
