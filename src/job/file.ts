import { createReadStream, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Document, isMap, isNode, isScalar, isSeq } from "yaml";
import { codeOf, messageOf, UsageError } from "../base/errors.js";
import { LIMITS } from "./limits.js";
import { JobError, jobJsonSchema, looseKey, type Path, parseJob, tidy } from "./parse.js";
import { printedFrom } from "./print.js";
import type { WrittenJob } from "./rewrite.js";
import { parseSource } from "./source.js";
import { readInstant } from "./units.js";
import { fillVars, type Vars } from "./vars.js";

export interface JobFile extends WrittenJob {
  /** Adds the file and line to an error about one of this job's keys. Other errors pass through. */
  locate(error: unknown): unknown;
}

/** Reads a YAML or JSON job. Its workspace, by default the file's own folder, comes back as an absolute path. */
export async function readJobFile(file: string, vars: Vars = {}): Promise<JobFile> {
  const text = await readSource(file);
  const { value, locate } = parseJobSource(text, file);
  try {
    const folder = dirname(resolve(file));
    const given = value();
    const parsed = parseJob(inlineSchemas(fillVars(given, vars), folder), folder);
    const job = parseJob({ ...parsed, workspace: { path: folder, ...parsed.workspace } });
    return { job, given, printed: printedFrom(text), locate };
  } catch (error) {
    throw error instanceof UsageError ? locate(error) : new UsageError(`${file}: ${messageOf(error)}`);
  }
}

/**
 * Reads a job that was typed or pasted. It has no folder, so nothing is read from the disk.
 * @param zone The writer's time zone, for a deadline that states none.
 */
export function readJobText(text: string, zone?: string): WrittenJob {
  const { value, locate } = parseJobSource(text, "job");
  try {
    const given = value();
    const job = parseJob(given);
    job.budget.deadline &&= readInstant(Object(given.budget).deadline, zone);
    return { job, given, printed: printedFrom(text) };
  } catch (error) {
    throw error instanceof UsageError ? locate(error) : new UsageError(messageOf(error));
  }
}

function parseJobSource(text: string, file: string) {
  const { document, at } = parseSource(text, file);
  const locate = (error: unknown) =>
    error instanceof JobError ? new JobError(error.problems, (path) => at(offsetOf(document, path))) : error;
  if (!isMap(document.contents)) throw new UsageError(`${at(0)}a job file is a set of keys, starting with "goal: …"`);
  return { value: () => tidy(document.toJS(), jobJsonSchema) as WrittenJob["given"], locate };
}

/** Reads any YAML or JSON file that holds a set of keys. */
export async function readKeys(file: string): Promise<Record<string, unknown>> {
  const { document } = parseSource(await readSource(file), file);
  if (!isMap(document.contents)) throw new UsageError(`${file}: expected a set of keys`);
  return document.toJS();
}

async function readSource(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: LIMITS.fileBytes })).catch((error) => {
    const hint = codeOf(error) === "ENOENT" ? "no such file" : undefined;
    throw new UsageError(`${file}: ${hint ?? messageOf(error)}`);
  });
  if (bytes.length > LIMITS.fileBytes) throw new UsageError(`${file}: may have at most 1 MB`);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new UsageError(`${file}: is not UTF-8 text. Save it as UTF-8`);
  }
}

/** A `json_schema` given as a path is read now, so that no model can loosen it by editing the file. */
function inlineSchemas(value: unknown, folder: string, path: Path = []): unknown {
  if (path.at(-1) === "json_schema") {
    try {
      if (typeof value !== "string") return value;
      return JSON.parse(new TextDecoder().decode(readFileSync(resolve(folder, value))));
    } catch (error) {
      throw new JobError([{ path, message: messageOf(error) }]);
    }
  }
  if (Array.isArray(value)) return value.map((item, index) => inlineSchemas(item, folder, [...path, index]));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, inlineSchemas(item, folder, [...path, key])]);
  return Object.fromEntries(entries);
}

/** Returns the offset at which a key is written or, if the key is missing, the offset of its nearest parent. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    let marker: unknown;
    if (isMap(node)) {
      const pair = node.items.find((item) => isScalar(item.key) && looseKey(item.key.value) === looseKey(key));
      [marker, node] = [pair?.key, pair?.value];
    } else if (isSeq(node)) {
      node = node.items.filter((item) => !isScalar(item) || item.value !== null)[Number(key)];
      marker = node;
    }
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}
