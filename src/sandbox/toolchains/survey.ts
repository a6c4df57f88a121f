import { existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import type { Env } from "../../base/environment.js";
import { statusAt, textAt } from "../../base/looking.js";
import { foldersAbove, isWithin } from "../../base/paths.js";
import { isEnvironment, Programs } from "./programs.js";
import { showCertificates, showSettings, valueIn } from "./settings.js";
import type { Toolchain } from "./table.js";
import { CERTIFICATE_VARIABLES, TOOLCHAINS, VERSION_FILES } from "./table.js";
import type { View } from "./view.js";

/** A folder that commands can write to without changing the owner's. */
export interface Cache {
  path: string;
  /** The owner's files are exposed only if the project uses this toolchain. If it is unset, they always are. */
  toolchain?: Toolchain;
  /** The cache always starts empty, without the owner's files. */
  isPrivate?: boolean;
  isEnvironment?: boolean;
}

export interface Toolchains {
  caches: Cache[];
  /** The programs that the job's own commands name. */
  named: Set<string>;
}

/**
 * Adds to the view what the owner's toolchains need, and finds their caches.
 * @param commands The job's own checks and `setup`. A model's do not count, or it could choose what is shown.
 */
export function surveyToolchains(view: View, env: Env, workspace: string, commands: string[]): Toolchains {
  const programs = new Programs(view);
  // The supervisor runs on Longhaul's own Node.
  const homes = [env.JAVA_HOME, env.GOROOT, env.VIRTUAL_ENV, env.CONDA_PREFIX].flatMap((home) =>
    home ? `${home}/bin` : [],
  );
  const spelledOut = commands.flatMap((command) => foldersOfPrograms(command, view.home));
  const folders = [...(env.PATH ?? "").split(delimiter), ...homes, ...spelledOut, dirname(process.execPath)];
  const onPath = folders.filter(isAbsolute);
  for (const folder of onPath) programs.showFolder(folder);
  for (const name of [".venv", "venv"]) {
    const base = valueIn(textAt(join(workspace, name, "pyvenv.cfg")), "home");
    if (base && isAbsolute(base)) programs.showPython(base);
  }
  for (const folder of new Set([view.home, ...foldersAbove(workspace)])) {
    for (const file of VERSION_FILES.map((name) => `${folder}/${name}`).filter((path) => statusAt(path)))
      view.show(file);
  }
  for (const name of CERTIFICATE_VARIABLES) if (isAbsolute(env[name] ?? "")) showCertificates(view, String(env[name]));

  const named = new Set(commands.flatMap(programsIn));
  const isInstalled = (program: string) =>
    named.has(program) || onPath.some((folder) => existsSync(join(folder, program)));
  const caches: Cache[] = [{ path: cacheHomeIn(env, view.home), isPrivate: true }];
  for (const toolchain of TOOLCHAINS) {
    const locate = (settings: string) => (path: string) => pathFor(path, env, view.home, settings);
    const files = (toolchain.settings ?? []).map(locate(""));
    const texts = files.map((path) => showSettings(view, path, toolchain.keep));
    const paths = (toolchain.caches ?? []).map(locate(texts.join("\n")));
    for (const path of (toolchain.shown ?? []).map(locate(""))) programs.showInstallation(path);
    if (!toolchain.programs.split(" ").some(isInstalled) && !paths.some((path) => existsSync(path))) continue;

    caches.push(...paths.map((path) => ({ path, toolchain })));
    const { extra, hasEnvironments } = toolchain;
    if (extra) view.replace(String(files[0]), `${texts[0]}${extra.replace("$0", () => String(paths[0]))}\n`);
    const environments = hasEnvironments ? onPath.map(dirname).filter(isEnvironment) : [];
    caches.push(...environments.map((path) => ({ path, toolchain, isEnvironment: true })));
  }

  // Any other program that the job names gets the owner's cache for it, and a private `~/.name` that persists.
  const known = new Set(TOOLCHAINS.flatMap((toolchain) => toolchain.programs.split(" ")));
  for (const name of [...named].filter((program) => !known.has(program))) {
    const [cache, own] = [join(cacheHomeIn(env, view.home), name), join(view.home, `.${name}`)];
    if (
      statusAt(own)?.isDirectory() ??
      onPath.some((folder) => view.isHidden(folder) && existsSync(join(folder, name)))
    )
      caches.push({ path: own, isPrivate: true });
    caches.push(...[cache, join(own, "cache")].filter((path) => existsSync(path)).map((path) => ({ path })));
  }

  const traced = caches.flatMap((cache) => {
    const path = view.trace(cache.path);
    const canBeMounted = path && (view.isHidden(path) || statusAt(path)?.isDirectory()) && !view.isTooWide(path);
    return canBeMounted ? { ...cache, path } : [];
  });
  const isInEnvironment = ({ path }: Cache) =>
    traced.some((other) => other.isEnvironment && other.path !== path && isWithin(other.path, path));
  return { caches: traced.filter((cache) => !isInEnvironment(cache)), named };
}

export const cacheHomeIn = (env: Env, home: string): string => env.XDG_CACHE_HOME || join(home, ".cache");

/** The first word of each command in a line. */
export const programsIn = (line: string): string[] =>
  [...line.matchAll(/(?:^|[\n;|&(])\s*(?:\w+=\S*\s+)*(?:\S*\/)?([A-Za-z][\w-]*)(?![\w.=/-])/g)].map(
    ([, name = ""]) => name,
  );

/** Returns each `bin` folder that a command line names a file in, as `. ~/.venv/bin/activate` does. */
const foldersOfPrograms = (line: string, home: string): string[] =>
  [...line.matchAll(/(?<![\w./-])(~|\$HOME|\$\{HOME\}|)((?:\/[\w.+@-]+)*\/bin)\/\w/g)].map(
    ([, inHome, path]) => `${inHome ? home : ""}${path}`,
  );

function pathFor(alternatives: string, env: Env, home: string, settings: string): string {
  const mac = (folder: string) => process.platform === "darwin" && join(home, "Library", folder);
  const usual: Env = {
    CACHE: mac("Caches") || cacheHomeIn(env, home),
    CONFIG: mac("Application Support") || env.XDG_CONFIG_HOME || join(home, ".config"),
    DATA: mac("") || env.XDG_DATA_HOME || join(home, ".local/share"),
  };
  const lookUp = (name: string) => usual[name] ?? (env[name] || valueIn(settings, name))?.split(delimiter)[0] ?? "?";
  const paths = alternatives
    .split("|")
    .map((path) => path.replace(/^\$([\w-]+)/, (_, name) => lookUp(name)).replace(/^(~|\$\{user\.home\})/, home));
  return String(paths.find(isAbsolute));
}
