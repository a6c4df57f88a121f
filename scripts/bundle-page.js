import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { licencesOf } from "./licences.js";

/** Bundles src/web into dist/web/index.html: one file that needs no other, with the licences of all that is in it. */
export async function bundlePage() {
  const { outputFiles, metafile } = await build({
    entryPoints: ["src/web/main.tsx", "src/web/styles.css"],
    outdir: "dist/web",
    bundle: true,
    minify: true,
    // The diff library is written for React, and runs on Preact.
    alias: { react: "preact/compat" },
    tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact" } },
    metafile: true,
    write: false,
  });
  const [script, styles] = outputFiles.map(({ text }) => text);

  const parts = {
    hash: createHash("sha256").update(script).digest("base64"),
    styles,
    script,
    licences: licencesOf(metafile),
  };
  mkdirSync("dist/web", { recursive: true });
  const template = readFileSync("src/web/index.html", "utf8");
  writeFileSync(
    "dist/web/index.html",
    template.replace(/\/\*(\w+)\*\//g, (_, name) => parts[name]),
  );
}
