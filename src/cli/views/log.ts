import { clip, oneLine } from "../../base/text.js";
import type { Call, Logged } from "../../db/entries.js";
import { subjectOf } from "../../tools/subject.js";

const indent = (text: string) => text.replace(/^(?=.)/gm, "    ");

/** One entry of a thread's log for a person, or nothing where it would only be noise. `logs --json` has it all. */
export function formatLogLine(line: Logged): string | undefined {
  switch (line.kind) {
    case "reply": {
      const who = line.role === "executor" ? `step ${line.step}` : line.role;
      return `${who}: ${line.calls.map(formatCall).join("; ") || `says "${oneLine(line.text)}"`}`;
    }
    case "result":
      return line.ok ? undefined : `  ${line.tool} failed: ${oneLine(line.text, 160)}`;
    case "note":
    case "opinion":
      return undefined;
    case "check_passed":
      return `check passed: ${line.text}`;
    case "check_failed":
      return `check FAILED: ${line.text}\n${indent(excerpt(line.detail ?? ""))}`;
    case "weak_check":
      return `warning: ${line.text}`;
    case "restore":
      return `${line.text}\n${indent(`To recover what this replaced: ${line.detail}`)}`;
    case "safety_copy":
    case "notice":
      return line.detail ? `${line.text}\n${indent(`To get your version: ${line.detail}`)}` : line.text;
    case "plan":
    case "decision":
      return line.detail ? `${line.text}\n${indent(line.detail)}` : line.text;
    default:
      return line.text;
  }
}

function formatCall({ name, args }: Call): string {
  try {
    return `${name} ${oneLine(subjectOf(JSON.parse(args)))}`.trim();
  } catch {
    return `${name} (unreadable arguments)`;
  }
}

/** The cause, then the lines that look like failures or, without any, the last ones. */
export function excerpt(evidence: string, most = 4): string {
  const [cause = "", ...rest] = evidence.split("\n").filter((line) => line.trim());
  const telling = rest.filter((line) => /\bnot ok\b|✖|\bFAIL|Error\b|error:/.test(line));
  const lines = telling.length > 0 ? telling.slice(0, most) : rest.slice(-most);
  return clip([cause, ...lines].map((line) => oneLine(line, 160)).join("\n"), 1000);
}
