import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import ts from "typescript";
import { expect, test } from "vitest";
import { call, finish, read, shell, write } from "../support/calls.js";
import { draft, example, OWED, send } from "../support/examples.js";
import { pdf } from "../support/pdf.js";
import { REPOSITORY, writeFiles } from "../support/world.js";

const itemOf = ({ text }) => /^Current milestone: [^:]+: (.*)$/m.exec(text)[1];
const turnOf = ({ body }) => body.messages.filter(({ role }) => role === "assistant").length;

/** The laziest port that `--strict` accepts: `any` on every parameter and variable. */
function loosely(source) {
  const ends = [];
  const visit = (node) => {
    const inLoopOrCatch = ts.isCatchClause(node.parent ?? node) || ts.isForInStatement(node.parent?.parent ?? node);
    if ((ts.isParameter(node) || ts.isVariableDeclaration(node)) && !inLoopOrCatch)
      ends.push([node.name.end, ts.isParameter(node) ? "?: any" : ": any"]);
    node.forEachChild(visit);
  };
  visit(ts.createSourceFile("a.js", source, ts.ScriptTarget.Latest, true));
  const typed = ends
    .sort(([a], [b]) => b - a)
    .reduce((text, [end, type]) => text.slice(0, end) + type + text.slice(end), source);
  return typed
    .replace(/var (\w+): any = require/g, "import $1 = require")
    .replace(/module\.exports = (\{.*\});/s, "export = $1 as any;")
    .replace("module.exports =", "export =");
}

const modules = join(REPOSITORY, "node_modules");

/** Puts qs where an example expects it, and returns git in that folder. */
async function withQs(w) {
  const library = join(w.folder, "package");
  cpSync(join(modules, "legacy-qs"), library, { recursive: true });
  const git = async (...args) =>
    (await execa("git", ["-c", "user.name=T", "-c", "user.email=t@localhost", ...args], { cwd: library })).stdout;
  for (const args of [["init"], ["add", "."], ["commit", "-m", "qs"]]) await git(...args);
  // Tests stay off the network, so `setup` links to this repository's own packages.
  const links = { ".bin": ".bin", tape: "tape", "safer-buffer": "safer-buffer", "iconv-lite": "legacy-iconv-lite" };
  const setup = [
    "mkdir node_modules",
    ...Object.entries(links).map(([name, from]) => `ln -s ${join(modules, from)} node_modules/${name}`),
  ];
  w.write({ "longhaul.yaml": w.read("longhaul.yaml").replace(/^setup:.*?\n\n/ms, `setup: ${setup.join(" && ")}\n`) });
  return git;
}

test("migrate: qs becomes strict TypeScript on a branch, though the model first silences the compiler", async () => {
  const executor = (request) => {
    const [, from, to] = /Port (\S+) to (\S+)/.exec(itemOf(request));
    const ported = loosely(readFileSync(join(modules, "legacy-qs", from), "utf8"));
    return [write(to, request.index === 0 ? `// @ts-nocheck\n${ported}` : ported), finish()];
  };
  const w = await example("migrate", { executor });
  const git = await withQs(w);

  const { exitCode, stdout, stderr } = await w.cli(["run", "longhaul.yaml", "--json"]);
  expect(exitCode, stderr).toBe(0);
  const { branch, steps } = JSON.parse(stdout);
  expect([steps, w.asked("executor")[1].latest]).toEqual([6, expect.stringContaining("@ts-nocheck")]);
  expect((await git("log", "--format=%s", branch)).split("\n")).toHaveLength(6);
  expect(await git("diff", "--name-only", "HEAD", branch)).toMatch(/^(lib\/\w+\.js\n){5}(src\/\w+\.ts\n?){5}$/);
  expect(await git("status", "--porcelain")).toBe("");
});

test("shrink: a smaller qs lands, and a still smaller one that breaks a test does not", async () => {
  const rounds = [
    "sed -i 's/^var has = Object.prototype./var has = {}./' lib/*.js",
    "sed -i 's/allowDots: false/allowDots: 1/; /strictNullHandling: false/d' lib/parse.js",
  ];
  const w = await example("shrink", {
    executor: ({ index }) => [shell(rounds[index] ?? "true"), finish()],
    judge: () => call("submit_verdict", { pass: true, reason: "It is sound." }),
  });
  const git = await withQs(w);
  const { exitCode, stderr } = await w.cli(["run", "longhaul.yaml"]);
  expect(exitCode, stderr).toBe(0);
  expect((await git("diff", "--unified=0")).match(/^\+\w.*/gm)).toEqual(Array(2).fill("+var has = {}.hasOwnProperty;"));
});

test("test-runner: a suite is converted in parallel batches, though the model drops a test from one file", async () => {
  const names = Array.from({ length: 9 }, (_, index) => `test/t${index}.test.js`);
  const tests = 'it("a", () => {});\nit("b", () => {});\n';
  const converted = (body) => `const { it } = require("node:test");\n${body}`;
  const executor = (request) => {
    if (turnOf(request) > 0) return [write(names[5], converted(tests)), finish()];
    const paths = [...itemOf(request).matchAll(/Convert ([^;]+)/g)].map(([, path]) => path);
    return [...paths.map((path) => write(path, converted(path === names[5] ? 'it("a", () => {});' : tests))), finish()];
  };
  const w = await example("test-runner", {
    executor,
    judge: [call("submit_verdict", { pass: true, reason: "Faithful." })],
  });
  const repo = join(w.root, "repo");
  writeFiles(repo, {
    ...Object.fromEntries(names.map((name) => [name, `require("chai");\n${tests}`])),
    "src/a.js": "",
  });
  const git = async (...args) =>
    (await execa("git", ["-c", "user.name=T", "-c", "user.email=t@localhost", ...args], { cwd: repo })).stdout;
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Tests"]]) await git(...args);

  const { exitCode, stdout, stderr } = await w.cli(["run", "longhaul.yaml", "--var", `repo=${repo}`, "--json"]);
  expect(exitCode, stderr).toBe(0);
  const { branch, steps } = JSON.parse(stdout);
  expect([steps, await git("rev-list", "--count", `HEAD..${branch}`)]).toEqual([4, "3"]);
  expect([await git("diff", "--name-only", "HEAD", branch), await git("status", "--porcelain")]).toEqual([
    names.join("\n"),
    "",
  ]);
});

test("review: every paper is covered or excluded, though the model invents a quotation and forgets a paper", async () => {
  const real = '"Clustered errors are too small when clusters are few" (errors.pdf, p. 2)';
  const noting = (name, text) => [write(`notes/${name}.md`, text), finish()];
  const reviewing = (text) => [write("review.md", text), finish()];
  const replies = {
    "Read papers/birds (2020).pdf": [
      noting(
        "birds (2020)",
        'Excluded: it is about birds and not about statistics. "Swifts sleep in flight" [birds (2020).pdf, p. 1]',
      ),
    ],
    "Read papers/errors.pdf": [
      read("papers/errors.pdf"),
      noting(
        "errors",
        'Covered: it shows a bias with few clusters. "Clustered errors are always wrong" (errors.pdf, p. 2)',
      ),
      noting("errors", `Covered: it shows a bias with few clusters. ${real}`),
    ],
    "Write the review": [reviewing(real), reviewing(`${real}\n\nExcluded: birds (2020).pdf, which is about birds.`)],
  };
  const w = await example("review", { executor: (request) => replies[itemOf(request)].shift() });
  w.write({
    "papers/errors.pdf": pdf("Abstract.", "Clustered errors are too small when clus-\nters are few."),
    "papers/birds (2020).pdf": pdf("Swifts sleep in flight."),
  });

  const { exitCode, stderr } = await w.cli([
    "run",
    "longhaul.yaml",
    "--var",
    "question=How good are clustered errors?",
  ]);
  expect(exitCode, stderr).toBe(0);
  expect(Object.values(replies).flat()).toEqual([]);
  expect(w.asked("executor")[3].latest).toContain("is not on p. 2 of papers/errors.pdf");
  expect(w.asked("executor")[5].latest).toContain("papers/birds (2020).pdf is not named");
  w.model.assertFollowed();
});

test("novel: the outline waits for approval, and thirty chapters later no prompt has lacked the premise", async () => {
  const words = (count) => "word ".repeat(count);
  const story = (last) => Array.from({ length: last }, (_, index) => `Chapter ${index + 1}: It goes on.`).join("\n");
  const without = [];
  const watched = (reply) => (request) => {
    if (!request.text.includes("The next entry names her brother's boat.")) without.push(request.role);
    w.model.requests.length = 0;
    return reply(request);
  };
  const executor = (request) => {
    if (request.milestone === "outline")
      return [write("outline.md", `${"An idea.\n".repeat(500)}Chapter 30`), finish()];
    const [chapter, turn] = [Number(request.milestone.split(".")[1]), turnOf(request)];
    if (turn < 2) return read("outline.md", { offset: turn + 1, limit: 1 });
    const text =
      chapter === 2 && turn === 2 ? words(900) : `${chapter === 7 && turn === 2 ? "DRAGONS " : ""}${words(2100)}`;
    return [write(`chapters/${chapter}.md`, text), write("story-so-far.md", story(chapter)), finish()];
  };
  const judge = ({ text }) =>
    call("submit_verdict", { pass: !text.includes("DRAGONS"), reason: "The premise has no dragons." });
  const w = await example("novel", {
    executor: watched(executor),
    judge: watched(judge),
    summarizer: watched(() => "Notes."),
  });

  expect([(await w.cli(["run", "longhaul.yaml", "--name", w.name])).exitCode, w.has("chapters")]).toEqual([3, false]);
  await w.decide("approve");
  const { status, steps } = JSON.parse((await w.cli(["resume", w.name, "--json"])).stdout);
  expect([status, steps, without]).toEqual(["complete", 1 + 30 * 3 + 2, []]);
  expect([w.read("chapters/2.md"), w.read("chapters/7.md"), w.read("chapters/30.md")]).toEqual(
    Array(3).fill(words(2100)),
  );
});

test("invoices: a wrong draft is caught, one approval covers the batch, and each is sent once across a crash", async () => {
  const all = (make) => [...Object.entries(OWED).map(([customer, cents]) => make(customer, cents)), finish()];
  const forgetful = all((customer, cents) => draft(customer, customer === "acme" ? 6000 : cents));
  const w = await example("invoices", { executor: [forgetful, [draft("acme", OWED.acme), finish()], all(send)] });
  const sent = async () => (await execa("node", ["billing.mjs", "sent"], { cwd: w.folder })).stdout.split("\n");

  const { waiting } = JSON.parse(
    (await w.cli(["run", "longhaul.yaml", "--var", "period=2026-11", "--name", w.name, "--json"])).stdout,
  );
  expect([waiting.length, await sent(), w.asked("executor")[1].latest]).toEqual([
    4,
    [""],
    expect.stringContaining("acme has [6000]"),
  ]);
  await w.decide("approve");
  const sending = w.cli(["resume", w.name]);
  sending.stderr.on("data", (text) => String(text).includes("Done: billing__send") && sending.kill("SIGKILL"));
  expect((await sending).signal).toBe("SIGKILL");

  expect((await w.resume()).status).toBe("complete");
  expect(await sent()).toEqual(Object.keys(OWED).map((customer) => `${customer} 2026-11`));
  expect((await w.longhaul.verify(w.name)).pass).toBe(true);
});
