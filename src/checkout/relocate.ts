import { existsSync, lstatSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Globs } from "../base/globs.js";
import { escapeRegExp } from "../base/text.js";

/** The files of a virtual environment that hold its own path, or that of a project which was installed as editable. */
const WITH_PATHS = new Globs([
  "bin/*",
  "lib*/*/site-packages/*.{pth,egg-link}",
  "lib*/*/site-packages/__editable__*.py",
]);
const MAX_BYTES = 1_000_000;

/**
 * Points a copied Python environment at the checkout. Where commands do not see the checkout at the original's path,
 * they would otherwise run the original's interpreter, and test the original's sources.
 */
export async function relocate(environment: string, original: string, checkout: string): Promise<void> {
  if (!lstatSync(environment).isDirectory() || !existsSync(join(environment, "pyvenv.cfg"))) return;
  const intoOriginal = new RegExp(`${escapeRegExp(original)}(?![\\w.-])`, "g");
  for (const file of (await WITH_PATHS.list(environment)).map((path) => join(environment, path))) {
    const stats = lstatSync(file);
    const text = stats.isFile() && stats.size <= MAX_BYTES ? readFileSync(file, "utf8") : "";
    if (text.includes(original) && !text.includes("\0"))
      writeFileSync(
        file,
        text.replace(intoOriginal, () => checkout),
      );
  }
}
