// Prints what a user of the built package can depend on, a line for each. At a release, add what is new:
// node test/surface/list.js > test/surface/released.txt
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execaNode } from "execa";
import * as library from "../../dist/index.js";
import { buildApp } from "../../dist/server/app.js";
import * as testing from "../../dist/testing/index.js";
import { servicesOf } from "../../dist/threads/longhaul.js";

const inRepository = (path) => join(import.meta.dirname, "../..", path);
const read = (path) => readFileSync(inRepository(path), "utf8");
const all = (text, pattern) => text.match(pattern) ?? [];

/** Types leave nothing in the built module, so they are read from its source. */
function exportsOf(name, module, source) {
  const lists = all(read(source), /^export (type )?\{[^}]*\}/gm).join();
  const listed = all(lists, /\w+(?=\s*[,}])/g);
  return [...Object.keys(module), ...listed].map((each) => `export ${name} ${each}`);
}

function membersOf(longhaul) {
  const names = [...Object.keys(longhaul), ...Object.getOwnPropertyNames(Object.getPrototypeOf(longhaul))];
  return names.filter((name) => name !== "constructor").map((name) => `member Longhaul.${name}`);
}

async function commandsAndFlags() {
  const help = async (...args) => (await execaNode(inRepository("dist/cli/main.js"), [...args, "--help"])).stdout;
  const flagsIn = (text) => all(text, /(?<=^ {2})(-\w, )?--[\w-]+/gm).flatMap((flags) => flags.split(", "));
  const overview = await help();
  const lines = flagsIn(overview).map((flag) => `flag ${flag}`);
  for (const command of all(overview.split("Commands:")[1], /(?<=^ {2})(?!help)[a-z][\w-]*/gm)) {
    const flags = flagsIn(await help(command)).filter((flag) => !["-h", "--help"].includes(flag));
    lines.push(`command ${command}`, ...flags.map((flag) => `flag ${command} ${flag}`));
  }
  return lines;
}

async function routesOf(longhaul) {
  const { routes } = await buildApp({ ...servicesOf(longhaul), longhaul }, { origins: [] }, console.error);
  // A parameter's name is no part of an address.
  return routes.flatMap(({ method, path }) =>
    method === "ALL" ? [] : `route ${method} ${path.replace(/:\w+/g, ":")}`,
  );
}

/** `[]` stands for any item of a list, and `*` for any name. */
function keysOf(schema, path, root = schema) {
  if (typeof schema !== "object") return [];
  if (schema.$ref) return keysOf(root.$defs[schema.$ref.split("/").at(-1)], path, root);
  const under = (key) => (path ? `${path}.${key}` : key);
  return [
    ...Object.entries(schema.properties ?? {}).flatMap(([key, value]) => [
      `key ${under(key)}`,
      ...keysOf(value, under(key), root),
    ]),
    ...keysOf(schema.items, `${path}[]`, root),
    ...keysOf(schema.additionalProperties, under("*"), root),
    ...["anyOf", "oneOf", "allOf"].flatMap((kind) => schema[kind] ?? []).flatMap((each) => keysOf(each, path, root)),
  ];
}

const longhaul = new library.Longhaul();
const lines = [
  ...Object.keys(JSON.parse(read("package.json")).exports).map((entry) => `entry ${entry}`),
  ...exportsOf("longhaul", library, "src/index.ts"),
  ...exportsOf("longhaul/testing", testing, "src/testing/index.ts"),
  ...membersOf(longhaul),
  ...(await commandsAndFlags()),
  ...(await routesOf(longhaul)),
  ...keysOf(JSON.parse(read("job.schema.json")), ""),
];
await longhaul.close();
console.log([...new Set(lines)].sort().join("\n"));
