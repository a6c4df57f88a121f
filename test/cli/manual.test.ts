import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { pages, read } from "../support/manual.js";
import { CLI, REPOSITORY } from "../support/world.js";

test("every link in the manual leads to a file, and to a heading in it", () => {
  const anchors = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return existsSync(join(REPOSITORY, file)) && (!anchor || anchors(file).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the page on the command line names every command", async () => {
  const { stdout } = await execa(process.execPath, [CLI, "--help"]);
  const commands = [...stdout.split("Commands:")[1].matchAll(/^ {2}(\w+)/gm)].map(([, name]) => name);
  expect(commands.filter((name) => !new RegExp(`\`${name}[ \`]`).test(read("docs/cli.md")))).toEqual(["help"]);
});
