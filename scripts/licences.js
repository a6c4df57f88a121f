import { readdirSync, readFileSync } from "node:fs";

/** The licence of each package that esbuild has put into a bundle. */
export function licencesOf(metafile) {
  const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const packages = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const licences = [...packages].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    return `${name}\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : `${license}\n`}`;
  });
  return licences.join("\n");
}
