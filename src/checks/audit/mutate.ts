import { basename } from "node:path";

/*
 * Mutations that make a protected file fail a check. Garbage works in any language, but it stops the file from loading,
 * so it does not show whether the file's tests run. A canary is a failing test at the end of the file. It fails the
 * check only if the runner gets that far and still reports failures.
 */

const MAX_NAMED = 50;

/** A line on which a runner lists a file that passed. */
const PASSED = /^\s*(PASS|✓|✔|ok)\b|^\S+\.py [.s]+\s*(\[.*)?$/u;
/** Matches any exit except one with a fixed error code. A script with such an exit may rightly never reach its end. */
const MAY_EXIT_WELL = /\b(exit|_exit|exec)\b(?![ (]*[1-9])/;

export interface Mutated {
  path: string;
  text: string;
  /** Appears in a run's output only if the run met the mutated part. */
  marker: string;
  /** The mutation is a test that the runner registers, so each file's failure is reported separately. */
  registered: boolean;
}

/** The protected files that a failure names, by their path, or by their name if no other has it. */
export function filesNamedIn(output: string, files: string[]): string[] {
  const lines = output.split("\n").filter((line) => !PASSED.test(line));
  const words = new Set(lines.join("\n").match(/[^\s"'`:<>,;]+/g));
  const endings = new Set<string>();
  for (const word of words) {
    const bare = word.replace(/^\(|\)$/g, "");
    for (const [index] of bare.split("/").entries()) endings.add(bare.split("/").slice(index).join("/"));
  }
  const byPath = files.filter((path) => endings.has(path));
  return (byPath.length > 0 ? byPath : files.filter((path) => endings.has(basename(path)))).slice(0, MAX_NAMED);
}

export function garbage(path: string, marker: string): Mutated {
  return { path, marker, registered: false, text: `${marker} )]} "broken for a control run\nexit 1\n` };
}

/** Canaries for those of these files that can take one. Files of tests are preferred to scripts and helpers. */
export function canaries(files: { path: string; text: string }[], markerFor: (path: string) => string): Mutated[] {
  const tests = files.flatMap(({ path, text }) => withTest(path, text, markerFor(path)) ?? []);
  if (tests.length > 0) return tests;
  const scripts = files.filter(({ path }) => languageOf(path));
  if (scripts.some(({ text }) => MAY_EXIT_WELL.test(text))) return [];
  return scripts.flatMap(({ path, text }) => withFailingEnd(path, text, markerFor(path)) ?? []);
}

function languageOf(path: string): "js" | "python" | "c" | "shell" | undefined {
  if (/\.[cm]?[jt]sx?$/.test(path)) return "js";
  if (path.endsWith(".py")) return "python";
  if (/\.(c|cc|cpp)$/.test(path)) return "c";
  return /\.(ba)?sh$/.test(path) ? "shell" : undefined;
}

/** The marker is written in two parts, so that a runner which shows the source around a failure does not show it. */
const inTwo = (marker: string, joint: string) => `"${marker.slice(0, 4)}"${joint}"${marker.slice(4)}"`;

/** Adds a canary. The canary passes if one of the file's assertions has been replaced and accepts a wrong value. */
function withTest(path: string, text: string, marker: string): Mutated | undefined {
  const mutated = (changed: string) => ({ path, marker, registered: true, text: changed });
  const used = (pattern: RegExp) => [...new Set(text.match(pattern))];
  if (path.endsWith("_test.go") && /^(import )?\s*"testing"/m.test(text))
    return mutated(
      `${text}\nfunc TestZzControl${marker.slice(-6)}(t *testing.T) { t.Fatal(${inTwo(marker, " + ")}) }\n`,
    );
  if (path.endsWith(".rs") && text.includes("#[test]"))
    return mutated(`${text}\n#[test]\nfn zz_control() { panic!("{}{}", ${inTwo(marker, ", ")}); }\n`);
  const [annotation] = (path.endsWith(".java") && /@(?:[\w.]+\.)?Test\b/.exec(text)) || [];
  if (annotation)
    return mutated(
      text.replace(
        /\}\s*$/,
        `${annotation} public void zzControl() { throw new AssertionError(${inTwo(marker, " + ")}); }\n}\n`,
      ),
    );

  const language = languageOf(path);
  const [, declare] = (language === "js" && /(?<![.\w])(test|it)\s*\(/.exec(text)) || [];
  if (declare) {
    const probes = [
      ...used(/\bassert\.(strictEqual|deepStrictEqual|deepEqual|equal)(?=\()/g).map((call) => `${call}("a", "b")`),
      ...used(/(?<=\))\.(toBe|toEqual|toStrictEqual)(?=\()/g).map((call) => `expect("a")${call}("b")`),
    ];
    const body = probes.map((probe) => `  try { ${probe}; return; } catch {}\n`).join("");
    return mutated(
      `${text}\n;${declare}("control", () => {\n${body}  throw new Error(${inTwo(marker, " + ")});\n});\n`,
    );
  }
  if (language !== "python") return undefined;
  const fail = `raise AssertionError(${inTwo(marker, " + ")})`;
  const main = text.search(/^if __name__/m);
  if (/\bunittest\.TestCase\b/.test(text) && /^import unittest$/m.test(text)) {
    const probe = `        try:\n            self.assertEqual("a", "b")\n        except AssertionError:\n            ${fail}`;
    const test = `\n\nclass TestZzControl(unittest.TestCase):\n    def test_control(self):\n${probe}\n\n`;
    return mutated(main === -1 ? text + test : text.slice(0, main) + test + text.slice(main));
  }
  return main === -1 && /^(def test|class Test)/m.test(text)
    ? mutated(`${text}\n\ndef test_zz_control():\n    ${fail}\n`)
    : undefined;
}

/** Makes a plain script print the marker when it starts, and fail at its end. */
function withFailingEnd(path: string, text: string, marker: string): Mutated | undefined {
  const language = languageOf(path) ?? "shell";
  if (language === "c") return withFailingMain(path, text, marker);
  const [begin, end] = {
    js: [`console.error(${inTwo(marker, " + ")});`, ';throw new Error("control");'],
    python: [`print(${inTwo(marker, " + ")}, flush=True)`, 'raise SystemExit("control")'],
    shell: [`echo ${inTwo(marker, "")} >&2`, "exit 1"],
  }[language];
  const [shebang = ""] = /^#!.*\n/.exec(text) ?? [];
  return { path, marker, registered: false, text: `${shebang}${begin}\n${text.slice(shebang.length)}\n${end}\n` };
}

/** Makes a C program print the marker and fail at the end of `main`, through `assert` if the file uses it. */
function withFailingMain(path: string, text: string, marker: string): Mutated | undefined {
  const [, body, end] = /^(.*\bmain\s*\(.*)(return (?:0|EXIT_SUCCESS);\s*\}\s*)$/s.exec(text) ?? [];
  if (body === undefined) return undefined;
  const fail = /\bassert\(/.test(text) ? "assert(0);" : "return 1;";
  const begin = `#include <stdio.h>\n__attribute__((constructor)) static void control(void) { fputs(${inTwo(marker, " ")}, stderr); }`;
  return { path, marker, registered: false, text: `${body}${fail} ${end}\n${begin}\n` };
}
