import { readlinkSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { statusAt } from "../../base/looking.js";
import { isWithin } from "../../base/paths.js";

const MAX_LINKS = 40;

/** What a sandbox shows of the folders that it otherwise hides. All paths are real and absolute. */
export class View {
  /** Files and folders that are shown read-only. */
  readonly shown = new Set<string>();
  /** The links that lead to the shown paths, with their targets. */
  readonly links = new Map<string, string>();
  /** Files that are shown with different content, mapped to that content. */
  readonly replaced = new Map<string, string>();
  /** Folders inside the shown ones that appear empty. */
  readonly blanked = new Set<string>();

  /** @param workspace The folders in which the model can turn anything into a link to somewhere private. */
  constructor(
    readonly home: string,
    readonly hidden: string[],
    private readonly workspace: string[],
  ) {}

  isHidden(path: string): boolean {
    return this.hidden.some((folder) => isWithin(folder, path));
  }

  /** Whether showing this folder would show all of a hidden one. */
  isTooWide(path: string): boolean {
    return this.hidden.some((folder) => isWithin(path, folder));
  }

  isVisible(path: string): boolean {
    const open = [...this.workspace, ...this.shown, ...this.replaced.keys(), ...this.links.keys()];
    return !this.isHidden(path) || open.some((folder) => isWithin(folder, path));
  }

  /**
   * Resolves the links in a path that need not exist.
   * @param seen Collects the hidden links that were followed. By default they are added to the view.
   * @returns The real path, or undefined if the path leads through the workspace.
   */
  trace(path: string, seen = this.links): string | undefined {
    let reached = "/";
    const ahead = path.split("/");
    for (let links = 0; ahead.length > 0 && links < MAX_LINKS; ) {
      const next = join(reached, String(ahead.shift()));
      // The path is walked a name at a time, so it reaches a folder before anything inside it.
      if (this.workspace.includes(next)) return undefined;
      const target = statusAt(next)?.isSymbolicLink() ? readlinkSync(next) : undefined;
      if (target === undefined) reached = next;
      else {
        links++;
        if (this.isHidden(next)) seen.set(next, target);
        if (isAbsolute(target)) reached = "/";
        ahead.unshift(...target.split("/"));
      }
    }
    return ahead.length === 0 ? reached : undefined;
  }

  /** Shows a file or a folder as it is. Returns its real path, if it exists and may be shown. */
  show(path: string): string | undefined {
    const real = this.trace(path);
    if (!real || !statusAt(real) || this.isTooWide(real)) return undefined;
    if (this.isHidden(real)) this.shown.add(real);
    return real;
  }

  /** Shows a file with this text, whether or not it exists. */
  replace(path: string, text: string): void {
    const real = this.trace(path);
    if (real && (this.isHidden(real) || statusAt(real)?.isFile())) this.replaced.set(real, text);
  }
}
