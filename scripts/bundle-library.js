import { readdirSync, readFileSync } from "node:fs";
import { bundleForNode } from "./bundle-for-node.js";

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

/** The library does not load these folders. The command line's bundle holds them. */
const ONLY_IN_CLI = /^(cli|server)\//;

function importsDevDependency(file) {
  const specifiers = [...readFileSync(file, "utf8").matchAll(/\b(?:from |import\()"((?:@[^/"]+\/)?[^/"]+)/g)];
  return specifiers.some(([, name]) => name in devDependencies);
}

const keepOwnModules = {
  name: "keep-own-modules",
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ importer, kind }) =>
      kind === "entry-point" || importer.includes("node_modules") ? undefined : { external: true },
    );
  },
};

/**
 * Some large packages, of which Longhaul uses little, are `devDependencies`, so that users do not install them. This
 * bundles the parts in use into the modules that import them. Every other module stays as tsc wrote it.
 */
export function bundleLibrary() {
  const modules = readdirSync("dist", { recursive: true }).filter(
    (path) => /\.js$/.test(path) && !ONLY_IN_CLI.test(path),
  );
  return bundleForNode(
    {
      entryPoints: modules.map((path) => `dist/${path}`).filter(importsDevDependency),
      outbase: "dist",
      outdir: "dist",
      allowOverwrite: true,
      chunkNames: "vendor-[hash]",
      external: Object.keys(dependencies),
      plugins: [keepOwnModules],
    },
    "dist/LICENCES.txt",
  );
}
