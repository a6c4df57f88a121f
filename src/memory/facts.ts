import { createHash } from "node:crypto";
import { UsageError } from "../base/errors.js";
import type { Query } from "../db/database.js";
import { deleteFact } from "../db/facts.js";
import { Store } from "../db/store.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";

/* What the threads of a project remember. The facts are items of the LangGraph store, under ["memories", project]. */

const ROOT = "memories";

export interface Fact {
  id: string;
  fact: string;
  project: string;
  source: { thread: string; milestone: string; step: number };
  at: string;
}

/** A thread with neither a folder nor a project shares facts only with its forks. */
export const projectOf = (job: Job, settings: Settings, root: string): string =>
  job.project ?? settings.project ?? job.workspace.path ?? root;

/** A project is named by its hash, because a path may contain a period and a store label may not. */
const short = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 12);
export const namespaceOf = (project: string) => [ROOT, short(project)];

/** Saving the same fact again only renews its source. */
export async function saveFact(query: Query, { fact, project, source }: Omit<Fact, "id" | "at">): Promise<void> {
  await new Store(query).put(namespaceOf(project), short(`${project}\n${fact}`), { fact, project, source });
}

/** Newest first. */
export async function listFacts(query: Query, project: string | undefined, limit: number): Promise<Fact[]> {
  const items = await new Store(query).search(project === undefined ? [ROOT] : namespaceOf(project), { limit });
  return items.map(({ key, value, updatedAt }) => ({ ...(value as Fact), id: key, at: updatedAt.toISOString() }));
}

export async function forgetFact(query: Query, id: string): Promise<void> {
  if (!(await deleteFact(query, ROOT, id.trim().toLowerCase()))) {
    throw new UsageError(`There is no remembered fact "${id}". See: longhaul memories`);
  }
}
