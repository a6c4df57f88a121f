import { clip } from "../base/text.js";

const LINES = 120;
const LINE_CHARS = 400;

/** Returns the lines that lead up to the first error of a GitHub Actions job. The log's end is only clean-up. */
export async function linesBeforeError(lines: AsyncIterable<string>): Promise<string> {
  const kept: string[] = [];
  for await (const line of lines) {
    kept.push(clip(line.replace(/^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z /, ""), LINE_CHARS));
    if (kept.length > LINES) kept.shift();
    if (line.includes("##[error]")) break;
  }
  return kept.join("\n");
}
