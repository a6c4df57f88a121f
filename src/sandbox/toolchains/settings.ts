import { existsSync } from "node:fs";
import { join } from "node:path";
import { entriesIn, statusAt, textAt } from "../../base/looking.js";
import type { View } from "./view.js";

/* A build needs the owner's mirrors and options, but must not get the credentials that are in the same files. */

const ABOUT_CREDENTIALS =
  /token|passw|passphrase|secret|credential|auth|username|header|(?<![a-z])(key|pass|otp)(?![a-z])|api_?key/i;
/** A proxy that is set in a file would outrank the one that enforces the allowed hosts. */
const SETS_PROXY = /^[\s"']*(https?[-_]?)?proxy(_servers)?\b/i;
const LINE_COMMENT = /^\s*[#;]/;
const XML_TO_DROP = /<!--[\s\S]*?-->|<(servers|proxies|properties)\b[^>]*(?<!\/)>[\s\S]*?<\/\1>/g;

/** Takes the logins out of a text's URLs, and conda's tokens out of their paths. */
export const withoutLogins = (text: string): string =>
  text.replace(/(?<=:\/\/)[^\s/"']*@/g, "").replace(/(?<=:\/\/[^\s/]+)\/t\/[^\s/]+/g, "");

export const isAboutCredentials = (text: string): boolean =>
  ABOUT_CREDENTIALS.test(text.replace(/\w+:\/\/[^\s?]*/g, ""));

/** @param keep Matches the only lines to keep. See `Toolchain.keep`. */
export function withoutCredentials(text: string, keep = /^/): string {
  if (text.trimStart().startsWith("<")) return withoutLogins(text.replace(XML_TO_DROP, ""));
  const kept: string[] = [];
  let section = "";
  // What is indented further than a line that was dropped belongs to that line.
  let droppedAt = Number.POSITIVE_INFINITY;
  for (const line of text.split(/\r?\n/).filter((each) => each.trim() && !LINE_COMMENT.test(each))) {
    const indent = line.search(/\S/);
    const heading = /^\s*\[+\s*([\w-]+)/.exec(line)?.[1];
    if (heading) section = `${heading}.`;
    if (!heading && indent > droppedAt) continue;
    const isDropped =
      !heading && (isAboutCredentials(line) || SETS_PROXY.test(line) || !keep.test(section + line.trim()));
    droppedAt = isDropped ? indent : Number.POSITIVE_INFINITY;
    if (!isDropped) kept.push(`${withoutLogins(line)}\n`);
  }
  return kept.join("");
}

/** The value of a key in a file of settings, whether that is INI, TOML, YAML or XML. */
export function valueIn(text: string, key: string): string | undefined {
  const [, plain, inXml] =
    new RegExp(`^\\s*${key}\\s*[=:]\\s*["']?([^"'\\n]+)|<${key}>\\s*([^<]+)`, "m").exec(text) ?? [];
  return (plain ?? inXml)?.trim();
}

/** Shows a file of settings without its credentials, and the certificates that it names. Returns what is shown. */
export function showSettings(view: View, path: string, keep?: RegExp): string {
  if (!existsSync(path)) return "";
  const text = withoutCredentials(textAt(path), keep);
  view.replace(path, text);
  for (const [named] of text.matchAll(/(?<=[\s="':])~?\/[^\s"']+\.(pem|crt|cer)\b/g))
    showCertificates(view, named.replace(/^~/, view.home));
  return text;
}

/** Shows a file of certificates or those of a folder, and never a private key. */
export function showCertificates(view: View, path: string): void {
  const real = view.trace(path);
  if (!real || !view.isHidden(real)) return;
  const files = statusAt(real)?.isDirectory() ? entriesIn(real).map(({ name }) => join(real, name)) : [real];
  for (const file of files) {
    const text = textAt(file, 10_000_000);
    if (text.includes("BEGIN CERTIFICATE") && !text.includes("PRIVATE KEY")) view.show(file);
  }
}
