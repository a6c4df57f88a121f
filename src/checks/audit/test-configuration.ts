import { basename, dirname, normalize } from "node:path";
import picomatch from "picomatch";
import { parseJson } from "../../base/text.js";

/* Pure functions that find a check's test configuration: the runner's settings, and the scripts that the check runs. */

const CONFIGURATION = picomatch(
  `package.json .npmrc .yarnrc .yarnrc.yml bunfig.toml deno.json node.config.json .swcrc .babelrc .babelrc.*
  {jest,vitest,vite,babel,ava,playwright,cypress,eslint}.config.* vitest.{workspace,projects}.* karma.conf.* .mocharc* .taprc
  .nycrc* .c8rc* .eslintrc* .eslintignore biome.json biome.jsonc {jest,vitest,test}[.-]setup.* setupTests.* tsconfig*.json
  conftest.py pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg pyproject.toml noxfile.py {site,user}customize.py *.pth
  .coveragerc mypy.ini ruff.toml .ruff.toml .flake8 Makefile makefile GNUmakefile *.mk justfile Justfile Taskfile.y*ml
  Cargo.toml Rakefile .rspec phpunit.xml*`.split(/\s+/),
  { dot: true },
);
const TEST_HELPER = /(^|\/)test(ing)?[-_]?(utils?|helpers?|support|harness)[./]/i;
const IN_SPECIAL_FOLDER = /(^|\/)(__mocks__|node_modules|\.venv|\.cargo|\.mvn)\//;

/** A file with one of these names, in a folder that Python searches first, shadows a module that tests rely on. */
const SHADOWING = new RegExp(
  `^(src/)?(${`pytest _pytest pluggy unittest doctest json math decimal fractions statistics random datetime time re
  string hashlib base64 csv operator itertools functools collections subprocess pathlib difflib filecmp textwrap`
    .split(/\s+/)
    .join("|")})(\\.py|/__init__\\.py)$`,
);

/** @param isNew The file was not there before the work. */
export function configuresRunner(path: string, isNew: boolean): boolean {
  // If a project had no tsconfig.json, writing one is part of the job.
  if (isNew && /^tsconfig/.test(basename(path))) return false;
  if (!isNew && TEST_HELPER.test(path)) return true;
  return CONFIGURATION(basename(path)) || IN_SPECIAL_FOLDER.test(path) || (isNew && SHADOWING.test(path));
}

export const looksLikeTest = (path: string): boolean =>
  /(^|\/)(tests?|__tests__|specs?|__snapshots__)\/|[._-](test|spec)\.\w+$|(^|\/)test_[^/]*$/.test(path);

/** Rust keeps tests in its source files, and Java's build files select tests among much else. */
export const mayChooseTests = (path: string): boolean =>
  looksLikeTest(path) || /\.rs$|(^|\/)(pom\.xml|[\w.-]*gradle(\.kts|\.properties)?)$/.test(path);

/** Unlike `looksLikeTest`, this leaves out helpers and data. */
export const isFileOfTests = (path: string): boolean =>
  /[._-](test|spec)\.\w+$|(^|\/)test_[^/]*\.py$|Tests?\.java$/.test(path);

const INTERPRETER = /^(sh|bash|zsh|dash|node|python[\d.]*|ruby|perl|tsx|ts-node|bun|source|\.)$/;
/** These words may come before a command's program. */
const PREFIX = /^(\w+=.*|if|then|else|do|exec|time|env|npx|!|\$\(\w+\))$/;
const CHECKING_NAME =
  /(^|[^a-z])(tests?|checks?|spec|verify|validate|lint|ci|grade|run(ner|_?tests?)?|harness)([^a-z]|$)/i;
const SETUP_NAME = /setup|teardown|preload|register|environment|reporter|sequencer|runner|transform/i;
const STARTS_RUNNER = /\b(pytest|unittest|jest|vitest|mocha|node:test|--test|npm (run )?test|(go|cargo) test)\b/;

export interface Reach {
  /** The scripts that the command runs, itself or through others. */
  scripts: Set<string>;
  /** Every word of the commands that were followed. These include the names of the package scripts that run. */
  words: Set<string>;
}

export interface Project {
  /** A file as it was before the work. Undefined if it was not there, or is no script. */
  textOf(path: string): Promise<string | undefined>;
  /** Whether a text names a protected file or folder. */
  namesProtected(text: string): boolean;
  /** The runner configuration at the top of the workspace. */
  configuration: string[];
}

/**
 * Follows a command through package scripts, Makefiles and shell scripts. A program that the command runs may be the
 * code under test, which the work must change. A program therefore counts only if its name or its source shows that it
 * is a check.
 * @param isPart Selects further programs that count.
 */
export async function reachOf(command: string, project: Project, isPart?: (path: string) => boolean): Promise<Reach> {
  const reach: Reach = { scripts: new Set(), words: new Set() };
  const { scripts: packageScripts = {} } = (parseJson((await project.textOf("package.json")) ?? "") ?? {}) as Package;
  const texts = new Set([command]);
  // A set's iterator also visits what is added on the way.
  for (const text of texts) {
    for (const word of wordsOf(text)) reach.words.add(word === "t" ? "test" : word);
    for (const [name, script] of Object.entries(packageScripts)) if (isReached(name, reach)) texts.add(String(script));
    if (reach.words.has("make")) texts.add((await project.textOf("Makefile")) ?? "");
    for (const path of programsIn(text)) {
      const source = await project.textOf(path);
      const checks =
        CHECKING_NAME.test(path) ||
        isPart?.(path) ||
        (source !== undefined && (STARTS_RUNNER.test(source) || project.namesProtected(source)));
      if (!checks) continue;
      reach.scripts.add(path);
      if (source !== undefined && /\.(ba)?sh$|^#!.*sh\b/.test(`${source.slice(0, 50)} ${path}`)) texts.add(source);
    }
  }
  const configuration = await Promise.all(project.configuration.map((path) => project.textOf(path)));
  for (const word of [...reach.words, ...configuration.flatMap((text) => wordsOf(text ?? ""))]) {
    const path = normalize(word.replace("<rootDir>", "."));
    if (/\.[cm]?[jt]s$/.test(path) && SETUP_NAME.test(basename(path))) reach.scripts.add(path);
  }
  return reach;
}

const wordsOf = (text: string) => text.match(/[^\s"'`;|&()=,[\]]+/g) ?? [];

/** The files that a text's commands start, or give to an interpreter. */
function programsIn(text: string): string[] {
  return text.split(/[\n;|&`]|\$\((?!\w+\))/).flatMap((command) => {
    const words = command
      .replace(/^\s*[@-]+|["'{}]|\)\s*$/g, "")
      .trim()
      .split(/\s+/);
    const [program = "", ...args] = words.slice(
      Math.max(
        0,
        words.findIndex((word) => !PREFIX.test(word)),
      ),
    );
    const isInterpreter = INTERPRETER.test(basename(program)) && !args.some((arg) => /^(--test|-m|-c|-e)$/.test(arg));
    const path = isInterpreter ? args.find((arg) => !arg.startsWith("-")) : program.includes("/") && program;
    return path && !path.startsWith("/") ? normalize(path) : [];
  });
}

/** `npm test` also runs `pretest`, and `npm-run-all test:*` each script that fits. */
function isReached(name: string, { words }: Reach): boolean {
  const prefixes = [...words].filter((word) => word.endsWith(":*")).map((word) => word.slice(0, -1));
  return (
    words.has(name) || words.has(name.replace(/^(pre|post)/, "")) || prefixes.some((prefix) => name.startsWith(prefix))
  );
}

type Package = Record<string, unknown> & { scripts?: Record<string, unknown> };

const RUNNER_KEYS = [
  "jest",
  "mocha",
  "ava",
  "tap",
  "c8",
  "nyc",
  "babel",
  "eslintConfig",
  "eslintIgnore",
  "config",
  "jest-junit",
];
const RUNNER_SECTIONS: Record<string, RegExp> = {
  // The text before the first section counts too, as a dotted key there can set anything.
  "pyproject.toml": /^(?!\[)|^\[+\s*tool\s*(\]|\.\s*"?(pytest|coverage|mypy|ruff|tox|pyright|hatch\.envs))/,
  "setup.cfg": /^\[(tool:pytest|coverage|mypy|flake8|tox)/,
  "Cargo.toml": /^\[+\s*(test|lib|lints|profile)\b/,
};

/**
 * The model's version of a file, with the owner's version of the parts that configure checks. Dependencies, the version
 * and other scripts stay the model's. Undefined for a file that has no such parts, and must be put back whole.
 */
export function withOwnersParts(path: string, owners: string, models: string, reach: Reach): string | undefined {
  const sections = RUNNER_SECTIONS[basename(path)];
  if (sections) {
    const split = (text: string, wanted: boolean) =>
      text.split(/^(?=\[)/m).filter((part) => sections.test(part) === wanted);
    const meaning = (text: string) =>
      split(text, true)
        .join("\n")
        .replace(/^\s*(#.*)?$/gm, "")
        .replace(/\n+/g, "\n")
        .trim();
    return meaning(owners) === meaning(models) ? models : [...split(owners, true), ...split(models, false)].join("\n");
  }
  const [theirs = {}, ours] = [parseJson(owners), parseJson(models)] as (Package | undefined)[];
  if (basename(path) !== "package.json" || !ours) return undefined;
  const names = Object.keys({ ...theirs.scripts, ...ours.scripts }).filter((name) => isReached(name, reach));
  const parts = (from: Package) => ({
    keys: Object.fromEntries(RUNNER_KEYS.map((key) => [key, from[key]])),
    scripts: Object.fromEntries(names.map((name) => [name, from.scripts?.[name]])),
  });
  const { keys, scripts } = parts(theirs);
  if (JSON.stringify({ keys, scripts }) === JSON.stringify(parts(ours))) return models;
  return JSON.stringify({ ...ours, ...keys, scripts: { ...ours.scripts, ...scripts } }, undefined, 2);
}

export const isAtTop = (path: string): boolean => dirname(path) === ".";
