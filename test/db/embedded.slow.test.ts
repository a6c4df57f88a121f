import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { embeddedAddress } from "../../src/db/embedded/launch.js";
import { findHolder, SOCKET_NAME, takeLock } from "../../src/db/embedded/lock.js";
import { processLives } from "../../src/db/lease.js";
import { openDatabase } from "../../src/db/open.js";
import { helperLives, helperPid, stopHelper } from "../support/helper.js";
import {
  CLI,
  database,
  onServer,
  ownDatabase,
  REPOSITORY,
  scratch,
  suite,
  until,
  writeFiles,
} from "../support/world.js";

async function client() {
  const connection = new pg.Client(await embeddedAddress(suite.env.LONGHAUL_HOME).locate());
  connection.on("error", () => {});
  await connection.connect();
  return connection;
}

if (onServer) {
  test("several processes migrate a new server database at once", async () => {
    const db = database();
    const name = `longhaul_test_${process.pid}`;
    await db.query(`create database ${name}`);
    const url = Object.assign(new URL(suite.env.LONGHAUL_DATABASE_URL), { pathname: `/${name}` }).href;
    const pools = Array.from({ length: 8 }, () => openDatabase({ LONGHAUL_DATABASE_URL: url }));
    const results = await Promise.allSettled(pools.map((pool) => pool.query("select from longhaul.threads")));
    await Promise.all(pools.map((pool) => pool.close()));
    await db.query(`drop database ${name} with (force)`);
    expect(results).toEqual(pools.map(() => ({ status: "fulfilled", value: [] })));
  });
} else {
  describe("the embedded database", () => {
    test("starts once for several commands at once, under a long path, and exits when idle", async () => {
      const home = join(scratch(), "a folder name long enough to overrun the limit on a socket's path".repeat(2));
      onTestFinished(() => stopHelper(home));
      const env = { LONGHAUL_HOME: home };
      const results = await Promise.all([0, 1, 2].map(() => execa("node", [CLI, "ls", "--json"], { env })));

      expect(results.map(({ stdout }) => stdout)).toEqual(["[]", "[]", "[]"]);
      expect(readFileSync(join(home, "db/helper.log"), "utf8")).toBe("");
      await stopHelper(home);
      const impatient = execa("node", [join(REPOSITORY, "dist/db/embedded/helper.js"), home, "100"]);
      expect([(await impatient).exitCode, helperPid(home), await helperLives(home)]).toEqual([0, impatient.pid, false]);

      const db = openDatabase(env);
      await db.query("insert into longhaul.migrations values (999)");
      await db.close();
      const newer = await execa("node", [CLI, "ls"], { env, reject: false });
      expect(newer).toMatchObject({ exitCode: 5, stderr: expect.stringContaining("Upgrade Longhaul") });
    });

    test("exits when its home is deleted", async () => {
      const { env, drop } = await ownDatabase();
      onTestFinished(drop);
      await execa("node", [CLI, "ls"], { env });
      const pid = helperPid(env.LONGHAUL_HOME);

      rmSync(env.LONGHAUL_HOME, { recursive: true });
      await until(() => !processLives(pid));
    });

    test("gives each of many clients its own rows, through errors and large values", async () => {
      const clients = await Promise.all(Array.from({ length: 12 }, client));
      const work = async (connection, id) => {
        for (let round = 0; round < 30; round++) {
          const value = `${id}-${round}-`.repeat(round % 10 === 0 ? 50_000 : 1);
          if (round % 7 === 0) await expect(connection.query("select 1 / $1::int", [0])).rejects.toThrow("by zero");
          expect((await connection.query("select $1::text as value", [value])).rows).toEqual([{ value }]);
        }
        await connection.end();
      };
      await Promise.all(clients.map(work));
    });

    test("rolls back a client that vanishes inside a transaction", async () => {
      const lost = await client();
      await lost.query("begin");
      await lost.query("insert into longhaul.threads (id) values ('vanished')");
      lost.connection.stream.destroy();
      expect(await database().query("select from longhaul.threads where id = 'vanished'")).toEqual([]);
    });

    test("says where to look when its directory is damaged", async () => {
      const home = scratch();
      onTestFinished(() => stopHelper(home));
      writeFiles(home, { "db/data/PG_VERSION": "nonsense" });
      await expect(database({ LONGHAUL_HOME: home }).query("select 1")).rejects.toThrow(/cannot open.*helper\.log/s);
    });
  });

  test("of many contenders for the helper's lock one wins, and again once it has died", async () => {
    const locks = scratch();
    const contend = async (index) => {
      const folder = join(locks, `s${index}`);
      mkdirSync(folder);
      const server = createServer((socket) => socket.destroy()).listen(join(folder, SOCKET_NAME));
      await once(server, "listening");
      return { folder, server, won: await takeLock(locks, folder) };
    };
    for (const round of [0, 10]) {
      const contenders = await Promise.all(Array.from({ length: 10 }, (_, index) => contend(round + index)));
      expect(contenders.filter(({ won }) => won).map(({ folder }) => folder)).toEqual([await findHolder(locks)]);
      await Promise.all(contenders.map(({ server }) => once(server.close(), "close")));
    }
  });
}
