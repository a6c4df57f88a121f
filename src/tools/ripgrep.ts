import { execa } from "execa";

/** A line of a search's result. `column` counts bytes from 1, and only a hit has one. */
export interface FoundLine {
  path: string;
  line: number;
  column?: number;
  text: string;
}

/** Well below the system's limit on a command line. */
const BATCH_CHARS = 100_000;

export class BadPattern extends Error {}

/** Runs the ripgrep that comes with the package, and yields its lines. */
async function* ripgrep(args: string[], options: { cwd: string; input?: string; signal: AbortSignal }) {
  const { rgPath } = await import("@vscode/ripgrep");
  const search = execa(rgPath, ["--no-config", "--no-messages", ...args], {
    cwd: options.cwd,
    input: options.input ?? "",
    extendEnv: false,
    buffer: { stdout: false, stderr: true },
    reject: false,
    cancelSignal: options.signal,
  });
  try {
    yield* search;
    // With --no-messages, ripgrep writes to standard error only for a pattern that it cannot parse.
    const { stderr } = await search;
    if (stderr) throw new BadPattern(stderr);
  } finally {
    search.kill();
  }
}

/** Lists every regular file under a folder, whether or not git ignores it. Links are not followed. */
export async function filesUnder(cwd: string, folder: string, signal: AbortSignal): Promise<string[]> {
  const files: string[] = [];
  const args = ["--files", "--no-ignore", "--hidden", "--glob=!.git", "--", folder];
  for await (const path of ripgrep(args, { cwd, signal })) files.push(path);
  return files.sort();
}

/**
 * Searches exactly these files in their order, or a text. The search ends silently when the signal fires.
 * @param flags The pattern, and how to match it.
 */
export async function* searchIn(
  source: { cwd: string; files: string[] } | { cwd: string; input: string },
  flags: string[],
  signal: AbortSignal,
): AsyncGenerator<FoundLine> {
  const format = ["--text", "--crlf", "--null", "--with-filename", "--line-number", "--column", "--threads=1"];
  for (const batch of "files" in source ? batchesOf(source.files) : [["-"]]) {
    for await (const printed of ripgrep([...format, ...flags, "--", ...batch], { ...source, signal })) {
      const [, path, line, column, text = ""] = /^(?:\.\/)?([^\0]*)\0(\d+)(?::(\d+):|-)(.*)$/s.exec(printed) ?? [];
      if (path !== undefined) yield { path, line: Number(line), column: column ? Number(column) : undefined, text };
    }
    if (signal.aborted) return;
  }
}

function batchesOf(files: string[]): string[][] {
  const batches: string[][] = [];
  let room = 0;
  for (const file of files) {
    if (room < file.length) {
      batches.push([]);
      room = BATCH_CHARS;
    }
    // A file called "-" would be taken for the standard input.
    batches.at(-1)?.push(file === "-" ? "./-" : file);
    room -= file.length + 1;
  }
  return batches;
}
