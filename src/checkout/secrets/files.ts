import { existsSync, readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { privateKeysIn } from "./values.js";

/* Which files may hold secrets. */

const MAX_SECRET_FILE_BYTES = 256 * 1024;

const ENV_FILE = /^\.env([._-].*|rc(\..*)?)?$|\.env$|^\.(dev\.vars|flaskenv|npmrc)$/i;
const TEMPLATE_OR_CODE = /(^|[._-])(example|sample|template|dist)(\.env)?$|\.([cm]?[jt]s|py|md)$/i;

export const isEnvFile = (path: string): boolean =>
  ENV_FILE.test(basename(path)) && !TEMPLATE_OR_CODE.test(basename(path));

/** Key stores are binary, so they are recognised by name alone. */
const KEY_STORE = /\.(p12|pfx|jks|keystore)$/i;
const KEY_NAME = /\.(pem|key|p8|ppk|asc)(\.(bak|old|orig|txt))?$|^id_[\w-]+$|^[\w-]*[_-](key|rsa|ed25519)$/i;
/** Other files that may be keys. Source files do not match, so code that quotes a key is never taken for one. */
const OTHER_NAME_OF_A_KEY = /^\.?[^.]+$|\.(json|txt)$/i;

export const isNamedAsKey = (path: string): boolean => KEY_NAME.test(basename(path));

/** A file's text with plain line ends. It is empty for a file that is missing, unreadable or too large. */
export function readSmallText(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > MAX_SECRET_FILE_BYTES) return "";
    const bytes = readFileSync(file);
    // PowerShell saves files as UTF-16. The decoder drops either BOM.
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
    return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    return "";
  }
}

/** Whether the file at this absolute path is a private key. The caller knows whether git tracks it. */
export function isPrivateKey(file: string): boolean {
  const name = basename(file);
  if (KEY_STORE.test(name)) return existsSync(file);
  return (isNamedAsKey(name) || OTHER_NAME_OF_A_KEY.test(name)) && privateKeysIn(readSmallText(file)).length > 0;
}
