import { readJobFile } from "../../job/file.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import type { Diagnosis } from "../../threads/doctor.js";
import { preflight } from "../../threads/preflight.js";
import { BAD_USAGE, EXIT_CODES, type JsonOption, printJson, printText, say } from "../output.js";

const CODES = { ok: 0, warning: 0, blocked: EXIT_CODES.blocked, failed: EXIT_CODES.failed, invalid: BAD_USAGE };

export async function doctor(file: string | undefined, flags: JsonOption & { var?: Record<string, string> }) {
  const findings: Diagnosis[] = [];
  const note = (finding: Diagnosis) => {
    findings.push(finding);
    if (!flags.json) printText(`${finding.level.padEnd(8)} ${finding.topic.padEnd(9)} ${finding.text}`);
  };
  const job = file === undefined ? parseJob({ goal: "none" }) : await validJob(file, flags.var);
  if (file !== undefined) note({ topic: "job", level: "ok", text: file });
  const { diagnoseSetup } = await import("../../threads/doctor.js");
  const attended = process.stdin.isTTY && process.stderr.isTTY;
  for await (const finding of diagnoseSetup(job, process.env, say, attended)) note(finding);

  process.exitCode = findings.map(({ level }) => CODES[level]).find(Boolean) ?? 0;
  if (flags.json) printJson({ ok: process.exitCode === 0, findings });
}

async function validJob(file: string, vars: Record<string, string> | undefined): Promise<Job> {
  const { job, locate } = await readJobFile(file, vars);
  try {
    preflight(job, {}, { env: process.env });
    return job;
  } catch (error) {
    throw locate(error);
  }
}
