import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/**
 * The package's folder. It is found by name, because a path from this file would differ between the library and the
 * bundled command line.
 */
const ROOT = dirname(createRequire(import.meta.url).resolve("longhaul/package.json"));

export const packageFile = (path: string): string => join(ROOT, path);

export const CLI_FILE = packageFile("dist/cli/main.js");
