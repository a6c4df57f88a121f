import { code, oneLine } from "../base/text.js";
import type { Trees } from "../checkout/snapshots/trees.js";

/** A line that disables a test, a linter or another checker. */
export interface Suppression {
  kind: keyof typeof MARKS;
  path: string;
  line: string;
}

const MARKS = {
  // The code under test can replace an assertion, a runner's function or a module that tests compare with, for one test
  // only.
  "test runner":
    /\b(?:assert|expect|unittest|pytest)(?:\.\w+)+ *=[^=>]|\bglobal(?:This)?\.(?:test|it|describe|expect) *=[^=]|["`]-test\.(?:skip|run)|^(?:builtins|statistics|math|decimal|fractions|hashlib|base64|json|itertools|difflib|filecmp)\.\w+ *=[^=]/,
  test: /\b(?:it|test|describe|suite|context)\.(?:skip|skipIf|only|todo|failing|fails)\b|\bx(?:it|test|describe)\(|\b(?:t|b|this|ctx)\.[sS]kip(?:f|Now)?\(|\bskip: *true|\bpytest\.(?:mark\.)?(?:skip|xfail|importorskip)|\bunittest\.(?:skip|expectedFailure)|\b[sS]kipTest\b|#\[ignore\b|@(?:[\w.]+\.)?(?:Disabled|Ignore)\b|\bassume(?:True|False)\(/,
  linter:
    /eslint-disable|biome-ignore|#\s*(?:noqa|nosec|pylint: *disable|ruff: *noqa)|\/\/ ?nolint|#!?\[allow\(|@SuppressWarnings|shellcheck disable|rubocop:disable/,
  "type checker": /@ts-(?:ignore|nocheck|expect-error)|#\s*(?:type|pyright|mypy): *ignore/,
  coverage:
    /pragma: *no (?:cover|branch)|\b(?:istanbul|c8|v8|node:coverage) (?:ignore|disable)|LCOV_EXCL|coverage\(off\)|tarpaulin_include/,
};
/** A pattern for `git diff-tree -G`, so that git compares only the files that may have a mark. */
const HINTS =
  "[sS]kip|only|todo|fail|Failure|xit|xtest|xdescribe|[iI]gnore|[dD]isable|assume|no(qa|sec|lint|check)|allow|Suppress|expect-error|pragma|LCOV|coverage|tarpaulin|-test|\\.[[:alnum:]_]+ *=";
const PROSE = /\.(md|rst|txt|lock|snap)$/i;
const MAX_SUPPRESSIONS = 50;

export async function newSuppressions({ git }: Trees, from: string, to: string): Promise<Suppression[]> {
  const args = ["-c", "core.quotePath=false", "diff-tree", "-r", "-p", "-U0", "--no-prefix", `-G${HINTS}`, from, to];
  return from === to ? [] : suppressionsIn(await git.run(args));
}

/** Returns the suppressions that a patch adds. A line that is only moved does not count. */
export function suppressionsIn(patch: string): Suppression[] {
  const lines = patch.split("\n");
  const removed = lines.filter((line) => line.startsWith("-")).map((line) => line.slice(1));
  const kindOf = (line: string) => (Object.keys(MARKS) as Suppression["kind"][]).find((kind) => MARKS[kind].test(line));
  const movable = removed.filter(kindOf).map((line) => line.trim());
  const found: Suppression[] = [];
  let path = "";
  for (const [index, written] of lines.entries()) {
    const isHeading = written.startsWith("+++ ") && lines[index - 1]?.startsWith("--- ");
    if (isHeading) path = written.slice(4).trim();
    const line = written.slice(1).trim();
    const kind = !isHeading && written.startsWith("+") && !PROSE.test(path) ? kindOf(written.slice(1)) : undefined;
    if (kind && movable.includes(line)) movable.splice(movable.indexOf(line), 1);
    else if (kind) found.push({ kind, path, line: oneLine(line, 160) });
  }
  return found.slice(0, MAX_SUPPRESSIONS);
}

export const describeSuppression = ({ kind, path, line }: Suppression): string => `${path} (${kind}): ${code(line)}`;
