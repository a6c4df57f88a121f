import { bundleForNode } from "./bundle-for-node.js";

/**
 * Bundles the command line over tsc's dist/cli/main.js, split so that each command loads only what it uses.
 * Otherwise, finding and reading the thousands of files of its packages takes most of a command's time.
 */
export const bundleCli = () =>
  bundleForNode(
    {
      // Each trial of an evaluation is a process of its own, and should start as quickly.
      entryPoints: { main: "src/cli/main.ts", trial: "src/eval/trial.ts" },
      outdir: "dist/cli",
      chunkNames: "bundle-[name]-[hash]",
      // These load files of their own by path, or are large and seldom used. The crash tests wrap `pg`.
      external: ["pg", "pg-boss", "unpdf", "sharp", "@vscode/ripgrep", "@electric-sql/*"],
    },
    "dist/cli/LICENCES.txt",
  );
