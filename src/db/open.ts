import { type Env, homeFolder } from "../base/environment.js";
import { type Address, Database } from "./database.js";
import { embeddedAddress } from "./embedded/launch.js";
import { connectionStringOf } from "./url.js";

/** The server named by `LONGHAUL_DATABASE_URL`, or else the embedded database. Nothing connects before a query. */
export function openDatabase(env: Env, onNotice?: (text: string) => void): Database {
  const url = env.LONGHAUL_DATABASE_URL;
  return new Database(url ? serverAddress(url) : embeddedAddress(homeFolder(env), onNotice));
}

function serverAddress(url: string): Address {
  const connectionString = connectionStringOf(url);
  return {
    label: `the Postgres server at ${url.replace(/^.*(@|:\/\/)/, "").replace(/\?.*/, "")}`,
    locate: async () => ({ connectionString, connectionTimeoutMillis: 10_000 }),
    startsOnDemand: false,
  };
}
