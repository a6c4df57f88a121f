import { join } from "node:path";
import { Globs } from "../../base/globs.js";
import type { Survey } from "../repository/survey.js";
import { isEnvFile, isPrivateKey, readSmallText } from "./files.js";
import { FolderSecrets } from "./folder-secrets.js";
import { secretsInEnvFile } from "./values.js";

/**
 * Returns a test for the files that no snapshot may hold: the owner's private keys and `.env`-like files with secrets,
 * unless git tracks them or the job reveals them. In a checkout, such a file that the model wrote itself is stored.
 */
export function withheldIn(folder: string, { owner, counted, untracked }: Survey): (path: string) => boolean {
  const original = owner?.path;
  if (!owner || !original) return () => false;
  const tracked = new Set(counted);
  for (const path of untracked ?? []) tracked.delete(path);
  const revealed = new Globs(owner.reveal ?? []);
  const secrets = new FolderSecrets(owner);

  return (path) => {
    if (tracked.has(path) || revealed.covers(path)) return false;
    if (!isSecretFile(join(folder, path))) return false;
    if (folder === original || isSecretFile(join(original, path))) return true;
    // The model may have copied one of the owner's files.
    secrets.expire();
    const text = readSmallText(join(folder, path));
    return secrets.redact(text) !== text;
  };
}

const isSecretFile = (file: string): boolean =>
  isEnvFile(file) ? secretsInEnvFile(readSmallText(file)).length > 0 : isPrivateKey(file);
