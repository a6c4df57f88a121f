import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isPrivateKey } from "../../src/checkout/secrets/files.js";
import { FolderSecrets } from "../../src/checkout/secrets/folder-secrets.js";
import { scratch, writeFiles } from "../support/world.js";

const KEY = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
const GITHUB_TOKEN = `ghp_${"a1B2c3".repeat(6)}`;

function folderWith(files) {
  const path = scratch();
  writeFiles(path, files);
  return path;
}
const secretsOf = (files) => new FolderSecrets({ path: folderWith(files) });

test.for([
  ["\ufeffAPI_KEY=s3cr3t-value\r\nA=1\r\n", "\ufeffAPI_KEY=[secret API_KEY]\r\nA=1\r\n"],
  ['export DB_PASSWORD="two s3cr3t words" # mine', 'export DB_PASSWORD="[secret DB_PASSWORD]" # mine'],
  ["JWT_SECRET = 's3cr3t-value'", "JWT_SECRET = '[secret JWT_SECRET]'"],
  ["# OLD_TOKEN=s3cr3t-value", "# OLD_TOKEN=[secret OLD_TOKEN]"],
  ["TOKEN=first-s3cr3t\nTOKEN=second-s3cr3t", "TOKEN=[secret TOKEN]\nTOKEN=[secret TOKEN]"],
  ["DB_PASS=s3cr3t#and-more", "DB_PASS=[secret DB_PASS]"],
  ["DB_PASS=hunter2", "DB_PASS=[secret DB_PASS]"],
  ["DATABASE_URL=postgres://app:s3cr3t%40x@db/app", "DATABASE_URL=postgres://app:[secret DATABASE_URL]@db/app"],
  ["FEED=https://a.example/?api_key=s3cr3t-value&page=1", "FEED=https://a.example/?api_key=[secret FEED]&page=1"],
  [`CI_BOT=${GITHUB_TOKEN}`, "CI_BOT=[secret CI_BOT]"],
  ["//registry.example/:_authToken=s3cr3t-value", "//registry.example/:_authToken=[secret _authToken]"],
])("the secret in %j is blanked", ([text, shown]) => {
  expect(secretsOf({ ".env": text }).redact(text)).toBe(shown);
});

test("settings, defaults and placeholders are not blanked", () => {
  const text = `NODE_ENV=development
SECRET_KEY=development
TOKEN_TTL=86400000
AUTH_URL=https://login.example/token
KEY_FILE=certs/server.pem
MAX_TOKENS=10000000
AUTHOR=Somebody-Else
API_KEY=your-key-here
POSTGRES_PASSWORD=postgres
DATABASE_URL=postgres://postgres:postgres@localhost/app`;
  expect(secretsOf({ ".env": text, ".env.example": "TOKEN=Somebody-Else" }).redact(text)).toBe(text);
});

test("a password that is a plain word is blanked only after its name", () => {
  const blanked = secretsOf({ ".env": "DB_PASSWORD=bookshop" }).redact("The bookshop has DB_PASSWORD=bookshop");
  expect(blanked).toBe("The bookshop has DB_PASSWORD=[secret DB_PASSWORD]");
});

test("a value is blanked in a UTF-16 file, line by line, and where a long line is cut", () => {
  const long = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString("hex");
  const secrets = secretsOf({
    "a/.env.local": Buffer.from("\ufeffTOKEN=s3cr3t-value\r\n", "utf16le"),
    "b/prod.env": `SIGNING_KEY="${KEY}"\nLONG_TOKEN=${long}`,
  });
  expect(secrets.redact("s3cr3t-value")).toBe("[secret TOKEN]");
  expect(secrets.redact(`2:${KEY.split("\n")[1]}`)).toBe("2:[secret SIGNING_KEY]");
  expect(secrets.redact(long.slice(0, 64))).toBe("[secret LONG_TOKEN][secret LONG_TOKEN]");
});

test("the remotes of a repository above the workspace, and of a linked worktree, are blanked", () => {
  const root = folderWith({
    ".git/config": `[remote "origin"]\n\turl = https://${GITHUB_TOKEN}@git.example/a.git`,
    "main.git/config": '[remote "origin"]\n\turl = https://me:s3cr3t-value@git.example/b.git',
    "main.git/worktrees/w/commondir": "../..\n",
    "app/w/.git": "gitdir: ../../main.git/worktrees/w\n",
  });
  const secrets = new FolderSecrets({ path: join(root, "app") });
  expect(secrets.redact(`${GITHUB_TOKEN} s3cr3t-value`)).toBe("[secret GIT_REMOTE] [secret GIT_REMOTE]");
});

test("keys are told from certificates, public keys and code that quotes a key", () => {
  const keys = {
    deploy: KEY,
    "tls.pem": KEY.replaceAll("\n", "\r\n"),
    "release.keystore": "\0",
    "account.json": JSON.stringify({ private_key: KEY }),
  };
  const others = {
    "cert.pem": KEY.replaceAll("PRIVATE KEY", "CERTIFICATE"),
    "id_rsa.pub": "ssh-rsa AAAA",
    "key.test.js": `const key = \`\n${KEY}\`;`,
  };
  const files = { ...keys, ...others };
  const folder = folderWith(files);
  expect(Object.keys(files).filter((name) => isPrivateKey(join(folder, name)))).toEqual(Object.keys(keys));
});
