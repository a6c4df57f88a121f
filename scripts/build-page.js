// Bundles src/web into dist/web/index.html: one file that needs no other, with the licences of all that is in it.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { outputFiles, metafile } = await build({
  entryPoints: ["src/web/main.tsx", "src/web/styles.css"],
  outdir: "dist/web",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});
const [script, styles] = outputFiles.map(({ text }) => text);

const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
const packages = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
const licences = [...packages].sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
});

const parts = {
  hash: createHash("sha256").update(script).digest("base64"),
  styles,
  script,
  licences: licences.join("\n"),
};
mkdirSync("dist/web", { recursive: true });
const template = readFileSync("src/web/index.html", "utf8");
writeFileSync(
  "dist/web/index.html",
  template.replace(/\/\*(\w+)\*\//g, (_, name) => parts[name]),
);
