import { unescape as decode } from "node:querystring";
import { parseEnv } from "node:util";
import { hasKnownCredential } from "./rules.js";

/* Finds the values that look secret in the text of a file. */

export interface Secret {
  /** The name that appears in the secret's placeholder. */
  name: string;
  value: string;
  /** The text that leads up to the value in its file, such as `DB_PASSWORD="`. */
  lead: string;
}

const SECRET_NAME =
  /(SECRET|PASSWORD|PASSWD|PASSPHRASE|TOKEN|CREDENTIAL|(API|ACCESS|PRIVATE)KEY|(^|_)(KEY|PASS|PWD|PW|PAT|AUTH|SALT|PEPPER))S?(_|\d|$)|WEBHOOK(_URL)?$/;
/** Matches variables that only describe a secret, as `TOKEN_TTL` does, or that are meant to be public. */
const SETTING_NAME =
  /_(ID|NAME|USER|USERNAME|EMAIL|(?<!WEBHOOK_)URL|URI|ENDPOINT|HOST|DOMAIN|PORT|PATH|FILE|DIR|TYPE|MODE|METHOD|PROVIDER|ALGORITHM|HEADER|PREFIX|ISSUER|AUDIENCE|TTL|TIMEOUT|LIFETIME|EXPIRY|EXPIRATION|IN|SECONDS|MINUTES|DAYS|ROUNDS|LENGTH|LIMIT|ENABLED)$|(^|_)(MAX|MIN)_|(PUBLIC|PUBLISHABLE)_KEY$/;
/** Common defaults, placeholders, and references to other variables. */
const NO_SECRET =
  /^(|true|false|yes|no|on|off|none|null|dev|development|production|staging|test|testing|local|localhost|postgres|root|admin|password|secret|example|change[-_]?me|x+|\*+|your[-_ ].*|<.*>|\$\{.*\}|\$\(.*\))$/i;
const VARIABLE = /^\$[A-Z_]+$/;

const isValue = (value: string) => !NO_SECRET.test(value) && !VARIABLE.test(value);

function isSecretName(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").toUpperCase();
  return SECRET_NAME.test(words) && !SETTING_NAME.test(words);
}

/** A user name of this length with no password is a token, as in `https://TOKEN@github.com`. */
const MIN_TOKEN_CHARS = 20;

/** The passwords and tokens in a text's URLs. The rest of each URL stays readable. */
export function secretsInUrls(name: string, text: string): Secret[] {
  const logins = [...text.matchAll(/:\/\/([^\s/:@"']*)(?::([^\s/"']*))?@/g)].flatMap(([, user = "", password = ""]) =>
    user.length >= MIN_TOKEN_CHARS && /^(x|x-oauth-basic)?$/.test(password)
      ? { value: user, lead: "://" }
      : { value: password, lead: `://${user}:` },
  );
  const parameters = [...text.matchAll(/([?&;](\w+)=)([^\s&;"']+)/g)].flatMap(([, lead = "", key = "", value = ""]) =>
    isSecretName(key) ? { value, lead } : [],
  );
  return [...logins, ...parameters]
    .filter(({ value }) => isValue(value))
    .flatMap(({ value, lead }) => [...new Set([value, decode(value)])].map((each) => ({ name, value: each, lead })));
}

export function secretsInGitConfig(text: string): Secret[] {
  // CI systems keep a remote's token in a header.
  const headers = [...text.matchAll(/authorization: *\w+ +([^\s"]+)/gi)];
  return [
    ...secretsInUrls("GIT_REMOTE", text),
    ...headers.map(([, value = ""]) => ({ name: "GIT_REMOTE", value, lead: "" })),
  ];
}

const ASSIGNMENT = /^[\s#]*(?:export\s+)?(?:\S*:)?((\w+)\s*=\s*(["'`]?))(.*)$/;

/**
 * A parser sees only the value that a program gets, and a reader of the file sees more: a line that is commented out or
 * overridden, and what follows a `#` or an escaped quote. So each line is also read as it is written.
 */
export function secretsInEnvFile(text: string): Secret[] {
  const parsed = Object.entries(parseEnv(text)).map(([key, value = ""]) => {
    const name = /\w*$/.exec(key)?.[0] ?? "";
    return { name, value, lead: `${name}=` };
  });
  const written = text.split("\n").flatMap((line) => {
    const [, lead, name = "", quote, rest = ""] = ASSIGNMENT.exec(line) ?? [];
    if (lead === undefined) return [];
    const ending = quote ? new RegExp(`(?<!\\\\)${quote}.*`) : /\s+#.*/;
    return { name, value: rest.replace(ending, "").trim(), lead };
  });
  return [...parsed, ...written].flatMap((variable) => {
    const { name, value } = variable;
    if (!isValue(value)) return [];
    if (isSecretName(name)) return variable;
    const inUrls = secretsInUrls(name, value);
    // For a URL with a login, only the login decides whether there is a secret.
    if (inUrls.length > 0 || /:\/\/[^\s/]*@/.test(value)) return inUrls;
    return hasKnownCredential(`${name}=${value}`) ? variable : [];
  });
}

const KEY_BLOCK = /^-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----\n([\s\S]+?)^-----END /gm;
const KEY_IN_JSON = /"private_key":\s*"-----BEGIN PRIVATE KEY-----\\n([^"]+?)-----END /g;
const PUTTY_KEY = /^Private-Lines: \d+\n([\s\S]+?)^Private-MAC/gm;

/** The bodies of the keys in a PEM, OpenSSH, PGP or PuTTY file, or in a service account's JSON. */
export const privateKeysIn = (text: string): Secret[] =>
  [KEY_BLOCK, KEY_IN_JSON, PUTTY_KEY]
    .flatMap((pattern) => [...text.matchAll(pattern)])
    .map(([, body = ""]) => ({ name: "PRIVATE_KEY", value: body.replaceAll("\\n", "\n").trim(), lead: "" }));
