import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { openDatabase } from "../../src/db/open.js";
import { connectionStringOf } from "../../src/db/url.js";
import { REPOSITORY } from "../support/world.js";

/** A client reads its address when it is made, and connects only when it is told to. */
const readByDriver = (url) => new pg.Client(connectionStringOf(url));

const compose = parse(readFileSync(join(REPOSITORY, "docker-compose.yml"), "utf8"), { merge: true });
const PASSWORDS = ["ab/cd+ef=", "/start", "12/34", "p@ss/word", "a#b?c", "50% off", "colon:slash/", "größe$&"];

test.each(PASSWORDS)("the password %s, pasted into Compose's URL as it is, reaches the driver", (password) => {
  const url = compose.services.worker.environment.LONGHAUL_DATABASE_URL.replace(/\$\{.*\}/, () => password);

  expect(readByDriver(url)).toMatchObject({ user: "longhaul", host: "postgres", port: 5432, database: "longhaul" });
  expect(readByDriver(url).password).toBe(password);
  expect(openDatabase({ LONGHAUL_DATABASE_URL: url }).label).toBe("the Postgres server at postgres:5432/longhaul");
});

test("a URL that is escaped already keeps its meaning", () => {
  expect(readByDriver("postgres://ann:a%2Fb%40@db/x?application_name=a@b").password).toBe("a/b@");
  expect(readByDriver("postgres://db:6000/x?user=ann@corp")).toMatchObject({ user: "ann@corp", port: 6000 });
  expect(readByDriver("postgres://ann@db:6000/x")).toMatchObject({ user: "ann", host: "db", port: 6000 });
  expect(readByDriver("postgres://ann:pw@/x?host=/run/pg")).toMatchObject({ host: "/run/pg", database: "x" });
});
