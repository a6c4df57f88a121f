import { UsageError } from "../base/errors.js";

/** The value of `LONGHAUL_DATABASE_URL`, in the form that the driver needs. */
export function connectionStringOf(url: string): string {
  if (!/^postgres(ql)?:\/\//.test(url)) {
    throw new UsageError("LONGHAUL_DATABASE_URL must look like postgres://user:password@host:5432/database");
  }
  return verifying(withEscapedPassword(url));
}

/**
 * Compose and shells paste a password into the URL as it is, and a generated one often holds a slash. So the password
 * is taken to reach to the last `@` before the parameters. What is escaped in it already stays as it is.
 */
function withEscapedPassword(url: string): string {
  const [address = ""] = url.split(/\?\w+=/, 1);
  const [, start, password = "", end] = /^(\w+:\/\/[^:/]*:)(.*)(@.*)$/s.exec(address) ?? [];
  if (!start) return url;
  const escaped = password.replace(/%(?![\da-f]{2})|[^%]+/gi, (text) => encodeURIComponent(text));
  return start + escaped + end + url.slice(address.length);
}

/**
 * Unlike psql, the driver checks the server's certificate in these modes too, and prints nine lines to say that it will
 * stop doing so. Longhaul goes on checking, and its error names the way out.
 */
const verifying = (url: string) =>
  url.includes("uselibpqcompat=") ? url : url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, "$1verify-full");
