import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execaNode } from "execa";
import { expect, test } from "vitest";
import { suite } from "../support/world.js";

test("every released export, method, command, flag, route and job key is still there", async () => {
  const released = readFileSync(join(import.meta.dirname, "released.txt"), "utf8")
    .trimEnd()
    .split("\n");
  const env = { PATH: process.env.PATH, ...suite.env };
  const options = { env, extendEnv: false, nodeOptions: [], lines: true };
  const { stdout: present } = await execaNode(join(import.meta.dirname, "list.js"), options);

  expect(released.filter((line) => !present.includes(line))).toEqual([]);
});
