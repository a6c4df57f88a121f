import picomatch from "picomatch";

/** Git's wildcards have none of these extensions. */
const AS_GIT = { dot: true, nobrace: true, noextglob: true, nonegate: true, posix: true, literalBrackets: false };

/**
 * Rewrites the rules of a `.gitignore` so that they mean the same when they are read from a folder further down.
 * @param below The names that lead from the file's folder to that one.
 */
export function rebaseRules(text: string, below: string[]): string[] {
  return text.split(/\r?\n/).flatMap((line) => {
    const rule = line.replace(/(?<![\\ ]) +$/, "");
    if (rule.trim() === "" || rule.startsWith("#")) return [];
    const [, negation, pattern = "", foldersOnly] = /^(!?)(.*?)(\/?)$/s.exec(rule) ?? [];
    // A rule with no slash before its end applies at any depth.
    if (!pattern.includes("/")) return [rule];
    const rests = remainders(pattern.replace(/^\//, "").split("/"), below);
    return [...new Set(rests.map((rest) => `${negation}/${rest.join("/")}${foldersOnly}`))];
  });
}

/** Returns every remainder that a pattern can have after it has matched these folders. */
function remainders(pattern: string[], folders: string[]): string[][] {
  const [part, ...laterParts] = pattern;
  const [folder, ...laterFolders] = folders;
  if (part === undefined) return [];
  if (folder === undefined) return [pattern];
  if (part === "**") return [...remainders(laterParts, folders), ...remainders(pattern, laterFolders)];
  const matches = part !== "" && picomatch.isMatch(folder, part.replace(/(?<!\\)[()|+"]/g, "\\$&"), AS_GIT);
  return matches ? remainders(laterParts, laterFolders) : [];
}

/** A rule that matches just this path. */
export const ruleForPath = (path: string): string => `/${path.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}`;

export const ruleForFolder = (path: string): string => `${ruleForPath(path)}/`;
