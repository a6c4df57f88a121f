import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "./world.js";

export const read = (page) => readFileSync(join(REPOSITORY, page), "utf8");

const inDocs = readdirSync(join(REPOSITORY, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"));
export const pages = ["README.md", "CONTRIBUTING.md", ...inDocs.map((name) => `docs/${name}`)];

export const blocks = (page, language) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].flatMap(([, kind, text]) => (kind === language ? text : []));
