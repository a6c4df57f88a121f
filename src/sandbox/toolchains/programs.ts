import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { entriesIn, statusAt, textAt } from "../../base/looking.js";
import { showSettings } from "./settings.js";
import { INSTALLED_SETTINGS } from "./table.js";
import type { View } from "./view.js";

/* Exposes the programs on PATH and the files that they need, but not the projects or credentials beside them. */

const FOLDER_OF_PROGRAMS = /^(\.?s?bin|shims|condabin|libexec)$/;
/** A folder that has one of these is one installation: of Python, conda, Node, Java, Maven, Gradle, Go or Rust. */
const INSTALLATION_MARKS =
  "pyvenv.cfg conda-meta lib/node_modules include/node release boot init.d pkg/tool lib/rustlib".split(" ");
/** What else a program in `prefix/bin` may need. */
const PARTS = "lib lib64 libexec share include versions version".split(" ");
const PROJECT_MARK = /^(\.git|\.env.*)$/;
const CREDENTIALS =
  /^(\.env.*|\.netrc|\.pypirc|\.npmrc|\.git-credentials|\.?(credentials?|secrets?|tokens?|auth)(\.\w+)?)$/i;
const PATH_IN_SCRIPT = /(?:\$\{?HOME\}?|~)?(?:\/[\w.+@-]+){2,}/g;
const MAX_SCRIPT_BYTES = 64 * 1024;
/** Each program outside a `bin` folder takes its own mount, so their number is limited. */
const MAX_LOOSE_PROGRAMS = 200;

const has = (folder: string, name: string) => existsSync(join(folder, name));
const isProject = (folder: string) => entriesIn(folder).some(({ name }) => PROJECT_MARK.test(name));
const isProgram = (path: string) => ((statusAt(path)?.mode ?? 0) & 0o111) !== 0 && !statusAt(path)?.isDirectory();

export const isEnvironment = (folder: string): boolean => has(folder, "pyvenv.cfg") || has(folder, "conda-meta");

export class Programs {
  readonly #seen = new Set<string>();

  constructor(private readonly view: View) {}

  /** Exposes the programs in one folder on PATH. */
  showFolder(path: string): void {
    const folder = this.view.trace(path);
    if (!folder || this.#seen.has(folder) || !statusAt(folder)?.isDirectory()) return;
    this.#seen.add(folder);
    // Among the system's folders, only /usr/local/bin holds links that the owner made.
    if (!this.view.isHidden(folder) && folder !== "/usr/local/bin") return;
    const entries = entriesIn(folder).filter((entry) => !entry.isDirectory() && !CREDENTIALS.test(entry.name));
    const isWhole =
      this.view.isHidden(folder) &&
      this.#showAround(
        folder,
        entries.map(({ name }) => join(folder, name)),
      );
    for (const entry of entries) {
      if (entry.isSymbolicLink()) this.#showProgram(join(folder, entry.name));
      else if (!isWhole) this.#followScript(join(folder, entry.name));
    }
  }

  /** Exposes the Python that a virtual environment in the workspace is based on. The model may have set `path`. */
  showPython(path: string): void {
    const folder = this.view.trace(path);
    const isPython = folder && entriesIn(join(folder, "../lib")).some(({ name }) => /^python\d/.test(name));
    if (isPython && !isProject(dirname(folder))) this.showFolder(folder);
  }

  /** Shows all of a tool's own folder, but for the credentials at its top. */
  showInstallation(path: string): void {
    const folder = this.view.show(path);
    if (!folder) return;
    for (const entry of entriesIn(folder).filter(({ name }) => CREDENTIALS.test(name))) {
      if (entry.isDirectory()) this.view.blanked.add(join(folder, entry.name));
      else if (entry.isFile()) this.view.replace(join(folder, entry.name), "");
    }
    for (const name of INSTALLED_SETTINGS) showSettings(this.view, join(folder, name));
  }

  /** Exposes a folder's programs and what they need. Returns whether their whole installation is exposed. */
  #showAround(folder: string, files: string[]): boolean {
    if (!FOLDER_OF_PROGRAMS.test(basename(folder))) {
      const programs = files.filter(isProgram).slice(0, MAX_LOOSE_PROGRAMS);
      for (const program of programs) this.view.show(program);
      this.#showParts(folder, programs);
      return false;
    }
    const prefix = dirname(folder);
    // A version manager's shims lead to any of the versions beside them.
    const isInstallation =
      /^(shims|node_modules)$/.test(basename(folder) === ".bin" ? basename(prefix) : basename(folder)) ||
      (INSTALLATION_MARKS.some((mark) => has(prefix, mark)) && !isProject(prefix));
    const isWhole = isInstallation && !this.#holdsMuchElse(prefix);
    this.showInstallation(isWhole ? prefix : folder);
    if (!isWhole) this.#showParts(prefix, files);
    return isWhole;
  }

  /** Exposes the `PARTS` under `prefix`. In a project, it exposes only the parts that one of the programs names. */
  #showParts(prefix: string, programs: string[]): void {
    if (this.#holdsMuchElse(prefix)) return;
    const isToolsOwn = dirname(prefix) === this.view.home && basename(prefix).startsWith(".");
    const said =
      isProject(prefix) && !isToolsOwn ? programs.map((path) => textAt(path, MAX_SCRIPT_BYTES)).join() : undefined;
    for (const part of PARTS.filter((name) => said?.includes(`../${name}`) ?? true))
      this.showInstallation(join(prefix, part));
  }

  #holdsMuchElse(prefix: string): boolean {
    return this.view.isTooWide(prefix) || /^\.(local|config)(\/share)?$/.test(relative(this.view.home, prefix));
  }

  #showProgram(path: string): void {
    const program = this.view.trace(path);
    if (!program || this.#seen.has(program) || !this.view.isHidden(program) || !statusAt(program)?.isFile()) return;
    this.#seen.add(program);
    const folder = dirname(program);
    const packages = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
    // Installers unpack a tool into a folder of its own in one of these places.
    const isUnpacked = /^(\.local\/(share|lib|opt)\/[^/]+\/|(\.local\/)?opt\/)[^/]/.test(
      relative(this.view.home, folder),
    );
    if (packages) this.showInstallation(packages);
    else if (FOLDER_OF_PROGRAMS.test(basename(folder))) this.showFolder(folder);
    else if (isUnpacked && !isProject(folder)) this.showInstallation(folder);
    else if (isProgram(program) || program.endsWith(".jar")) {
      this.view.show(program);
      this.#showParts(folder, [program]);
    }
    this.#followScript(program);
  }

  /** Exposes the programs that a script names, such as its interpreter or the program that it wraps. */
  #followScript(path: string): void {
    const text = textAt(path, MAX_SCRIPT_BYTES);
    for (const written of new Set(text.startsWith("#!") ? text.match(PATH_IN_SCRIPT) : [])) {
      const named = written.replace(/^(\$\{?HOME\}?|~)/, this.view.home);
      const isInstalled = FOLDER_OF_PROGRAMS.test(basename(dirname(named))) || /\/node_modules\/|\.jar$/.test(named);
      if (isInstalled && this.view.isHidden(named)) this.#showProgram(named);
    }
  }
}
