export interface Counts {
  passed: number;
  failed: number;
  skipped: number;
}

const WORDS = { passed: "pass|passed|passing", failed: "fail|failed|failing", skipped: "skipped|xfailed|pending|todo" };

/** The totals that test runners print last, as "3 passed" or "# pass 3". Undefined if there are none. */
export function countsIn(output: string): Counts | undefined {
  // jest and vitest also count files, on a line of their own.
  const lines = output
    .split("\n")
    .slice(-15)
    .filter((line) => !/Test (Suites|Files)/.test(line));
  const count = (words: string) => {
    const pattern = new RegExp(`(\\d{1,7}) (${words})\\b|^[#ℹ] (${words}) +(\\d{1,7})$`, "gm");
    const found = [...lines.join("\n").matchAll(pattern)];
    // Of one word's counts, only the last is the total.
    const byWord = new Map(
      found.map(([, before, word, earlierWord, after]) => [word ?? earlierWord, Number(before ?? after)]),
    );
    return [...byWord.values()].reduce((sum, each) => sum + each, 0);
  };
  const counts = { passed: count(WORDS.passed), failed: count(WORDS.failed), skipped: count(WORDS.skipped) };
  return totalOf(counts) > 0 ? counts : undefined;
}

export const totalOf = ({ passed, failed, skipped }: Counts): number => passed + failed + skipped;
