import { distance } from "fastest-levenshtein";
import { Globs, isExclusion } from "../base/globs.js";
import { foldersAbove } from "../base/paths.js";

export interface Unmatched {
  pattern: string;
  /** A similar pattern that does match files, and was probably meant. */
  near?: string;
}

/** Each guess is tested against every file, so only this many of the likeliest are tried. */
const MAX_GUESSES = 20;

/** Returns the patterns that cover no file. @param files Lists the files in which to look for near matches. */
export async function unmatchedAmong(folder: string, patterns: string[], files: () => Promise<string[]>) {
  if (patterns.every(isExclusion)) return patterns.map((pattern): Unmatched => ({ pattern }));
  const found: Unmatched[] = [];
  for (const pattern of patterns.filter((each) => !isExclusion(each))) {
    if ((await new Globs([pattern]).list(folder)).length === 0)
      found.push({ pattern, near: nearMatch(pattern, await files()) });
  }
  return found;
}

export function nearMatch(pattern: string, files: string[]): string | undefined {
  const matchesAny = (guess: string) => {
    const globs = new Globs([guess]);
    return files.some((path) => globs.covers(path));
  };
  const parts = pattern.split(/[\s,;]+/).filter(Boolean);
  if (parts.length > 1 && parts.some(matchesAny)) return `${parts.join(" and ")}, each given by itself`;

  // The fixed start of the pattern is compared with each folder and file, whole and by its last name.
  const [, start = "", rest = ""] = /^([^*?{]*?)(\/[^/]*[*?{].*|\/?)$/.exec(pattern) ?? [];
  const bare = (name: string) => name.toLowerCase().replaceAll("_", "");
  const farness = (path: string) =>
    Math.min(
      distance(bare(start), bare(path)),
      distance(bare(start), bare(path.slice(path.lastIndexOf("/") + 1))) + 0.5,
    );
  const nearby = [...new Set(start ? files.flatMap((path) => [...foldersAbove(path), path]) : [])]
    .map((path) => ({ path, far: farness(path) }))
    .filter(({ far }) => far <= Math.max(1.5, start.length / 3))
    .sort((a, b) => a.far - b.far || a.path.length - b.path.length)
    .slice(0, MAX_GUESSES)
    .map(({ path }) => path + rest);
  const anyEnding = pattern.replace(/\.\w+$/, ".*");
  const otherWord = pattern.replace(/test|spec/, (word) => (word === "test" ? "spec" : "test"));
  return [...nearby, `**/${pattern}`, anyEnding, otherWord, ...nearby.map((guess) => guess.replace(rest, "/**"))].find(
    matchesAny,
  );
}
