import { stripVTControlCharacters } from "node:util";
import { SOUNDS_BAD } from "../base/text.js";

const ESCAPE = "\u001b";
const TO_LINE_START = new RegExp(`${ESCAPE}\\[[01]?G`, "g");
const UP = new RegExp(`${ESCAPE}\\[(\\d*)[AF]`, "g");
/** A run of this many lines that differ only in numbers and bar characters is treated as a progress bar. */
const PROGRESS_RUN = 30;

/**
 * A command's output as a terminal would show it in the end, without colours. A progress bar leaves only its last
 * state, but an error that it has drawn over stays.
 */
export function asOnScreen(output: string): string {
  const lines: string[] = [];
  for (const written of output.split("\n")) {
    const rowsUp = [...written.matchAll(UP)].reduce((sum, [, count]) => sum + Number(count || 1), 0);
    const redrawn = lines.splice(Math.max(0, lines.length - rowsUp));
    const states = stripVTControlCharacters(written.replace(TO_LINE_START, "\r")).split("\r");
    const last = states.findLast((state) => state.trim() !== "") ?? states[0] ?? "";
    const errors = [...redrawn, ...states].filter(
      (state) => SOUNDS_BAD.test(state) && shapeOf(state) !== shapeOf(last),
    );
    lines.push(...new Map(errors.map((error) => [shapeOf(error), error])).values(), last);
  }
  return withoutRuns(lines).join("\n");
}

const shapeOf = (line: string) => line.replace(/[\d\s.,:#=>*·\u2500-\u259f\u2800-\u28ff-]/g, "");

function withoutRuns(lines: string[]): string[] {
  const runs: { shape?: string; lines: string[] }[] = [];
  for (const line of lines) {
    const shape = /\d ?%/.test(line) ? shapeOf(line) : undefined;
    const run = runs.at(-1);
    if (run && shape !== undefined && run.shape === shape) run.lines.push(line);
    else runs.push({ shape, lines: [line] });
  }
  return runs.flatMap(({ lines: alike }) =>
    alike.length < PROGRESS_RUN ? alike : `${alike.at(-1)} [after ${alike.length - 1} lines like it]`,
  );
}
