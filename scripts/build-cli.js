// Bundles the command line over tsc's dist/cli/main.js, split so that each command loads only what it uses.
// Finding and reading the thousands of files of its packages took most of a command's time.
import { writeFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { build } from "esbuild";
import { licencesOf } from "./licences.js";

const OUT = "dist/cli";

/**
 * Modules that stay as tsc wrote them. `serve` and `worker` must share one copy of LangGraph with langgraph-api,
 * which loads its own by path. The errors are then shared too, as `instanceof` decides the exit code.
 */
const UNBUNDLED = /\/(commands\/(serve|worker)|base\/errors)\.js$/;

const unbundled = {
  name: "unbundled",
  setup(bundler) {
    bundler.onResolve({ filter: UNBUNDLED }, ({ path, resolveDir, importer }) => {
      if (importer.includes("node_modules")) return undefined;
      const built = resolve("dist", relative("src", resolve(resolveDir, path)));
      return { path: `./${relative(OUT, built)}`, external: true };
    });
  },
};

const { metafile } = await build({
  entryPoints: ["src/cli/main.ts"],
  outdir: OUT,
  chunkNames: "bundle-[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  metafile: true,
  // Some packages tell their errors apart by the names of their classes.
  keepNames: true,
  plugins: [unbundled],
  // These load files of their own by path, or are large and seldom used. `pg` is shared with the unbundled commands.
  external: ["pg", "pg-boss", "unpdf", "sharp", "@vscode/ripgrep", "@opentelemetry/*", "@electric-sql/*"],
  // Bundled CommonJS packages still require Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
});
writeFileSync(`${OUT}/LICENCES.txt`, licencesOf(metafile));
