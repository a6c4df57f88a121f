import { asOneThread } from "../../job/each.js";
import { readJobFile } from "../../job/file.js";
import { parseJob } from "../../job/parse.js";
import type { Job } from "../../job/schema.js";
import { modelsInForce } from "../../models/chosen.js";
import type { Diagnosis } from "../../threads/doctor/commands.js";
import { checkJob, preflight } from "../../threads/preflight.js";
import type { JobFlags } from "../job-flags.js";
import { assertGoesWithFile, withFlags, withVars } from "../job-flags.js";
import { BAD_USAGE, EXIT_CODES, type JsonOption, printJson, printText, say } from "../output.js";

const CODES = { ok: 0, warning: 0, blocked: EXIT_CODES.blocked, failed: EXIT_CODES.failed, invalid: BAD_USAGE };

type Flags = JobFlags & { model?: string };

const withModel = (job: Job, { model }: Flags): Job => ({ ...job, models: modelsInForce(job.models, { model }) });

export async function doctor(file: string | undefined, flags: JsonOption & Flags) {
  const findings: Diagnosis[] = [];
  const note = (finding: Diagnosis) => {
    findings.push(finding);
    if (!flags.json)
      printText(
        `${finding.level.padEnd(8)} ${finding.topic.padEnd(9)} ${finding.text.replaceAll("\n", `\n${" ".repeat(19)}`)}`,
      );
  };
  const job = file === undefined ? jobOfFlags(flags) : await validJob(file, flags);
  if (file !== undefined) note({ topic: "job", level: "ok", text: file });
  const { diagnoseSetup } = await import("../../threads/doctor/doctor.js");
  const attended = process.stdin.isTTY && process.stderr.isTTY;
  for await (const finding of diagnoseSetup(job, process.env, say, attended)) note(finding);

  process.exitCode = findings.map(({ level }) => CODES[level]).find(Boolean) ?? 0;
  if (flags.json) printJson({ ok: process.exitCode === 0, findings });
}

/** Checks and `setup` from the command line are tried on the current folder. */
function jobOfFlags(flags: Flags): Job {
  const workspace = flags.check || flags.setup ? { path: "." } : {};
  const job = withModel(withFlags(parseJob({ goal: "none", workspace }), withVars(flags)), flags);
  checkJob(job, { env: process.env });
  return job;
}

async function validJob(file: string, flags: Flags): Promise<Job> {
  assertGoesWithFile(flags);
  const { job: written, locate } = await readJobFile(file, flags.var);
  const job = withModel(asOneThread(withFlags(written, flags)), flags);
  try {
    preflight(job, {}, { env: process.env });
    return job;
  } catch (error) {
    throw locate(error);
  }
}
