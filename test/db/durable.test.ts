import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { onServer, REPOSITORY, scratch, suite } from "../support/world.js";

/** Opens a data directory, and prints what was synced during each statement. */
const PROGRAM = `
  import fs from "node:fs";
  import { syncBuiltinESMExports } from "node:module";
  const [module, data, ...statements] = process.argv.slice(1);
  const [paths, synced] = [new Map(), []];
  const { openSync, fsyncSync, fdatasyncSync } = fs;
  fs.openSync = (path, ...rest) => {
    const descriptor = openSync(path, ...rest);
    paths.set(descriptor, String(path).replace(data + "/", ""));
    return descriptor;
  };
  fs.fsyncSync = (descriptor) => synced.push(paths.get(descriptor)) && fsyncSync(descriptor);
  fs.fdatasyncSync = (descriptor) => synced.push(paths.get(descriptor)) && fdatasyncSync(descriptor);
  syncBuiltinESMExports();
  const db = await (await import(module)).openDurably(data);
  const results = [];
  for (const sql of statements) {
    synced.length = 0;
    results.push({ rows: (await db.query(sql)).rows, synced: [...synced] });
  }
  await db.close();
  console.log(JSON.stringify(results));
`;

// PGlite has no public way to sync, so this test is what notices when a new version breaks the way that is used.
test.skipIf(onServer)(
  "the embedded database syncs its log at each commit, and its tables and folders at a checkpoint",
  async () => {
    const data = join(scratch(), "data");
    cpSync(suite.blank, data, { recursive: true });
    // A power cut can leave this file empty.
    writeFileSync(join(data, "postmaster.pid"), "");
    const statements = [
      "create table paid (payee text)",
      "insert into paid values ('ann')",
      "select pg_relation_filepath('paid') as file, current_setting('full_page_writes') as whole_pages",
      "checkpoint",
    ];
    const module = join(REPOSITORY, "dist/db/embedded/durable.js");
    const { stdout } = await execa("node", ["--input-type=module", "--eval", PROGRAM, module, data, ...statements]);
    const [, insert, select, checkpoint] = JSON.parse(stdout);

    expect(insert.synced).toEqual([expect.stringMatching(/^pg_wal\/\w{24}$/)]);
    expect(select.rows).toMatchObject([{ whole_pages: "on" }]);
    expect(checkpoint.synced).toEqual(expect.arrayContaining([select.rows[0].file, "global/pg_control", "pg_xact"]));
  },
);
