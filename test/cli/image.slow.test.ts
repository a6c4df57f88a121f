import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { REPOSITORY, scratch, suite } from "../support/world.js";

const linesOf = (file) => readFileSync(join(REPOSITORY, file), "utf8").split("\n");

/** Lays out what the Dockerfile's last stage copies. This checkout stands in for the build stage's folder. */
function layOutImage(root) {
  const lines = linesOf("Dockerfile");
  const lastStage = lines.slice(lines.findLastIndex((line) => line.startsWith("FROM ")));
  for (const [, ...words] of lastStage.filter((line) => line.startsWith("COPY ")).map((line) => line.split(" "))) {
    const [source, target] = words.slice(-2);
    if (words[0] !== "--from=build") expect(linesOf(".dockerignore")).toContain(`!${source}`);
    const from = join(REPOSITORY, source.replace("/app/", ""));
    const to = join(root, target, target.endsWith("/") ? basename(source) : "");
    mkdirSync(dirname(to), { recursive: true });
    if (basename(from) === "node_modules") symlinkSync(from, to);
    else cpSync(from, to, { recursive: true });
  }
  return join(root, "app");
}

test("the Docker image's files are enough for the demo, a template and all that the package exports", async () => {
  const root = scratch();
  const app = layOutImage(root);
  const options = { cwd: root, env: { ...suite.env, TMPDIR: root }, reject: false };
  const longhaul = (...args) => execa(process.execPath, [join(app, "dist/cli/main.js"), ...args], options);

  expect(await longhaul("demo")).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("# complete") });
  expect(await longhaul("init", "--template", "novel")).toMatchObject({ exitCode: 0 });
  const { exports, imports } = JSON.parse(readFileSync(join(app, "package.json"), "utf8"));
  const named = Object.values({ ...exports, ...imports }).map((entry) => entry.default ?? entry);
  expect(named.filter((path) => !existsSync(join(app, path)))).toEqual([]);
});
