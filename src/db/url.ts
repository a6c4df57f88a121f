import { UsageError } from "../base/errors.js";

/** The value of `LONGHAUL_DATABASE_URL`, in the form that the driver needs. */
export function connectionStringOf(url: string): string {
  if (!/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError("LONGHAUL_DATABASE_URL must look like postgres://user:password@host:5432/database");
  }
  return verifying(withEscapedPassword(url));
}

/**
 * Escapes the password in a URL. Compose and shells insert it unescaped, and a generated one often holds a slash. So it
 * is assumed to extend to the last `@` before the parameters. Existing escapes are kept.
 */
function withEscapedPassword(url: string): string {
  const [address = ""] = url.split(/\?\w+=/, 1);
  const [, start, password = "", end] = /^(\w+:\/\/[^:/]*:)(.*)(@.*)$/s.exec(address) ?? [];
  if (!start) return url;
  const escaped = password.replace(/%(?![\da-f]{2})|[^%]+/gi, (text) => encodeURIComponent(text));
  return start + escaped + end + url.slice(address.length);
}

/**
 * Unlike psql, the driver verifies the server's certificate in these modes too, and prints a nine-line warning that it
 * will stop doing so. Longhaul keeps verifying, and its error message says how to opt out.
 */
const verifying = (url: string) =>
  url.includes("uselibpqcompat=") ? url : url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, "$1verify-full");
