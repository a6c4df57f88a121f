import { isExclusion } from "../base/globs.js";
import { foldersAbove } from "../base/paths.js";
import type { Patterns } from "../plan/plan.js";
import type { Masks } from "../sandbox/masks.js";
import { Protection } from "./protection.js";

/** The protection that is in force in a folder, which changes when a plan brings patterns of its own. */
export class Guarded {
  #given = "";
  #protection = new Protection({ protect: [], freeze: [], hide: [] });
  #masks: Masks | undefined;
  #linksFollowed = false;

  constructor(
    private readonly folder: string,
    patterns: Patterns,
  ) {
    this.set(patterns);
  }

  get protection(): Protection {
    return this.#protection;
  }

  /** Undefined if nothing is to be hidden. */
  get masks(): Masks | undefined {
    return this.#masks;
  }

  set(patterns: Patterns): void {
    if (JSON.stringify(patterns) === this.#given) return;
    this.#given = JSON.stringify(patterns);
    this.#protection = new Protection(patterns);
    this.#linksFollowed = false;
  }

  /** Makes the next `lookAtDisk` scan the disk again, even though the patterns have not changed. */
  lookAgain(): void {
    this.#linksFollowed = false;
  }

  /**
   * Resolves the patterns against the files and links on disk. Call it after filling the folder, before any command.
   * @param changed Returns the files that are not as the owner left them.
   */
  async lookAtDisk(changed: () => Promise<string[]>): Promise<void> {
    if (this.#linksFollowed || this.#protection.isEmpty) return;
    const notOwners = new Set(await changed());
    this.#protection = await this.#protection.throughLinks(this.folder, (link) => !notOwners.has(link));
    this.#masks = this.#protection.hidesAny ? await masksFor(this.folder, this.#protection) : undefined;
    this.#linksFollowed = true;
  }
}

/** No pattern names this file literally, so a pattern that matches it in a folder covers that whole folder. */
const ANY_NAME = "\u0001";

async function masksFor(folder: string, protection: Protection): Promise<Masks> {
  // With an exclusion, a folder may hold files that must stay visible, so no folder is hidden whole.
  const hidesFolders = !protection.patterns.hide.some(isExclusion);
  const outermost = (path: string) =>
    foldersAbove(path).find((above) => hidesFolders && protection.hides(`${above}/${ANY_NAME}`)) ?? path;
  return {
    entries: [...new Set((await protection.listHidden(folder)).map(outermost))],
    isClosed: (path) => protection.forbids({ path: `${path}/${ANY_NAME}`, status: "added" }),
  };
}
