import { clip, oneLine } from "../../base/text.js";
import type { Call, Logged } from "../../db/entries.js";
import type { Hit } from "../../db/log-search.js";
import { subjectOf } from "../../tools/subject.js";

const OUTPUT_LINES = 10;
const LINE_CHARS = 200;

const indent = (text: string) => text.replace(/^(?=.)/gm, "    ");

/** Formats a log entry for a person. Returns undefined for noise, which `logs --json` still shows. */
export function formatLogLine(line: Logged): string | undefined {
  switch (line.kind) {
    case "reply":
      return `${sourceOf(line)}: ${line.calls.map(formatCall).join("; ") || `says "${oneLine(line.text)}"`}`;
    case "result":
      return line.ok ? undefined : `  ${line.tool} failed: ${oneLine(line.text, 160)}`;
    case "note":
    case "opinion":
      return undefined;
    case "check_passed":
      return `check passed: ${line.text}`;
    case "check_failed":
      return `check FAILED: ${line.text}\n${indent(excerpt(line.detail ?? ""))}`;
    case "item":
      return undefined;
    case "weak_check":
      return `warning: ${line.text}`;
    case "restore":
      return `${line.text}\n${indent(`To recover what this replaced: ${line.detail}`)}`;
    case "safety_copy":
    case "notice":
      return line.detail ? `${line.text}\n${indent(`To get the saved files: ${line.detail}`)}` : line.text;
    case "plan":
    case "decision":
      return line.detail ? `${line.text}\n${indent(line.detail)}` : line.text;
    default:
      return line.text;
  }
}

/** Like `formatLogLine`, but also shows the end of each command's output. */
export function formatWithOutput(line: Logged): string | undefined {
  if (line.kind !== "result" || !["shell", "process"].includes(line.tool)) return formatLogLine(line);
  const lines = line.text.trimEnd().split("\n");
  const shown = lines.length > OUTPUT_LINES ? [lines[0] ?? "", "…", ...lines.slice(2 - OUTPUT_LINES)] : lines;
  return `  ${line.tool}${line.ok ? "" : " failed"}:\n${indent(shown.map((each) => each.slice(0, LINE_CHARS)).join("\n"))}`;
}

/** Formats a `--grep` hit: the source of the log entry, and its lines that contain the text. */
export function formatMatch(line: Hit): string {
  const { step, lines = [], total = 0 } = line.found ?? {};
  const more = total > lines.length ? [`and ${total - lines.length} more`] : [];
  const within = step !== undefined && line.kind === "result" ? `, in step ${step}` : "";
  const tools = line.kind === "reply" ? line.calls.map(({ name }) => ` ${name}`).join() : "";
  return `${sourceOf(line)}${within}:${tools}\n${indent([...lines, ...more].join("\n"))}`;
}

function sourceOf(line: Logged): string {
  if (line.kind === "reply") return line.role === "executor" ? `step ${line.step}` : line.role;
  if (line.kind === "result") return `result of ${line.tool}`;
  return line.kind === "note" ? "told to the model" : line.kind.replace("_", " ");
}

function formatCall({ name, args }: Call): string {
  try {
    return `${name} ${oneLine(subjectOf(JSON.parse(args)))}`.trim();
  } catch {
    return `${name} (unreadable arguments)`;
  }
}

/** Shortens a check's evidence to its cause and the lines that look like failures, or else the last lines. */
export function excerpt(evidence: string, most = 4): string {
  const [cause = "", ...rest] = evidence.split("\n").filter((line) => line.trim());
  const telling = rest.filter((line) => /\bnot ok\b|✖|\bFAIL|Error\b|error:/.test(line));
  const lines = telling.length > 0 ? telling.slice(0, most) : rest.slice(-most);
  return clip([cause, ...lines].map((line) => oneLine(line, 160)).join("\n"), 1000);
}
