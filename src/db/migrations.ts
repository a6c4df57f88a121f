import { DatabaseError } from "../base/errors.js";
import type { Query } from "./query.js";
import { THREADS } from "./schema/1-threads.js";
import { SERVER } from "./schema/2-server.js";
import { MEMORY } from "./schema/3-memory.js";
import { STEP } from "./schema/4-step.js";
import { PAGE } from "./schema/5-page.js";
import { MODELS } from "./schema/6-models.js";
import { PACKS } from "./schema/7-packs.js";
import { BRANCHES } from "./schema/8-branches.js";
import { CHILDREN } from "./schema/9-children.js";
import { WRITTEN_JOB } from "./schema/10-written-job.js";
import { LANDINGS } from "./schema/11-landings.js";
import { FREE_SPACE } from "./schema/12-free-space.js";

/**
 * The schema's version is the length of this list. Append to it; never edit a released entry.
 * Free text is kept as JSON in `text` columns, because `jsonb` and bare `text` refuse NUL and lone surrogates.
 */
const MIGRATIONS = [
  THREADS,
  SERVER,
  MEMORY,
  STEP,
  PAGE,
  MODELS,
  PACKS,
  BRANCHES,
  CHILDREN,
  WRITTEN_JOB,
  LANDINGS,
  FREE_SPACE,
];

/** Brings the schema up to date. Runs inside a transaction, whose lock makes a second process wait for the first. */
export async function migrate(query: Query): Promise<void> {
  if ((await schemaVersion(query)) === MIGRATIONS.length) return;
  await query("select pg_advisory_xact_lock(hashtext('longhaul.migrations'))");
  // The schema is looked up first, because even "if not exists" needs a right on the database that the schema's owner
  // may lack.
  const schemas = await query("select from pg_namespace where nspname = 'longhaul'");
  if (schemas.length === 0) await query("create schema longhaul");
  await query("create table if not exists longhaul.migrations (version integer primary key)");
  const version = await schemaVersion(query);
  for (const [index, sql] of MIGRATIONS.entries()) {
    if (index < version) continue;
    await query(sql);
    await query("insert into longhaul.migrations values ($1)", [index + 1]);
  }
}

async function schemaVersion(query: Query): Promise<number> {
  const tables = await query("select from pg_tables where schemaname = 'longhaul' and tablename = 'migrations'");
  if (tables.length === 0) return 0;
  const [row] = await query<{ version: number | null }>("select max(version) as version from longhaul.migrations");
  const version = row?.version ?? 0;
  if (version > MIGRATIONS.length) {
    throw new DatabaseError(
      `The database has schema version ${version}, and this Longhaul knows ${MIGRATIONS.length}. Upgrade Longhaul.`,
    );
  }
  return version;
}
