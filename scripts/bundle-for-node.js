import { writeFileSync } from "node:fs";
import { build } from "esbuild";
import { licencesOf } from "./licences.js";

/** Runs esbuild with the options that the command line and the library share, and writes the bundled licences. */
export async function bundleForNode({ external, ...options }, licenceFile) {
  const { metafile } = await build({
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    metafile: true,
    // Some packages tell their errors apart by the names of their classes.
    keepNames: true,
    // LangGraph's server loads the first two only to read a graph's schema from source. Longhaul hands it the schema.
    external: ["typescript", "@typescript/vfs", ...external],
    // Bundled CommonJS packages still require Node's own modules.
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
    ...options,
  });
  writeFileSync(licenceFile, licencesOf(metafile));
}
