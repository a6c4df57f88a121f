import { type Env, homeFolder } from "../base/environment.js";
import { UsageError } from "../base/errors.js";
import { type Address, Database } from "./database.js";
import { embeddedAddress } from "./embedded/launch.js";

/** The server named by `LONGHAUL_DATABASE_URL`, or else the embedded database. Nothing connects before a query. */
export function openDatabase(env: Env, onNotice?: (text: string) => void): Database {
  const url = env.LONGHAUL_DATABASE_URL;
  return new Database(url ? serverAddress(url) : embeddedAddress(homeFolder(env), onNotice));
}

function serverAddress(url: string): Address {
  if (!/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError("LONGHAUL_DATABASE_URL must look like postgres://user:password@host:5432/database");
  }
  return {
    label: `the Postgres server at ${url.replace(/^.*(@|:\/\/)/, "").replace(/\?.*/, "")}`,
    locate: async () => ({ connectionString: verifying(url), connectionTimeoutMillis: 10_000 }),
    startsOnDemand: false,
  };
}

/**
 * Unlike psql, the driver checks the server's certificate in these modes too, and prints nine lines to say that it will
 * stop doing so. Longhaul goes on checking, and its error names the way out.
 */
const verifying = (url: string) =>
  url.includes("uselibpqcompat=") ? url : url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, "$1verify-full");
