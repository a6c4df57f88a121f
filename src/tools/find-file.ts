import { existsSync } from "node:fs";
import { basename } from "node:path";
import { foldersAbove } from "../base/paths.js";
import { nearest } from "../base/text.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import { inSkill } from "./guidance.js";
import { handleNumber } from "./handles.js";
import type { ToolContext } from "./tool.js";

/** Suggests the nearest path for one that does not exist. A file of the same name in another folder is preferred. */
export async function nearestPath(workspace: HeldCheckout, path: string): Promise<string> {
  const files = await workspace.listFiles();
  const paths = [...files, ...new Set(files.flatMap(foldersAbove))];
  const namesakes = paths.filter((each) => basename(each).toLowerCase() === basename(path).toLowerCase());
  return nearest(path, namesakes.length > 0 ? namesakes : paths);
}

/** Resolves a path in the workspace, and throws with a suggestion if nothing exists there. */
export async function findInWorkspace(workspace: HeldCheckout, path: string) {
  const found = await workspace.resolve(path);
  if (existsSync(found.absolute)) return found;
  throw new Error(`${path} does not exist.${await nearestPath(workspace, found.inside)}`);
}

/** Resolves a path for reading: to a stored result, a skill's file, an allowed path or a path in the workspace. */
export async function findToRead(
  path: string,
  { readOutput, skills, workspace }: ToolContext,
): Promise<{ stored: string } | { absolute: string; inside?: string }> {
  const handle = handleNumber(path);
  if (handle === undefined) {
    const ofSkill = await inSkill(skills, path);
    const absolute = ofSkill?.absolute ?? workspace.shell.allowed(path);
    return absolute ? { absolute } : findInWorkspace(workspace, path);
  }
  const stored = await readOutput(handle);
  if (stored === undefined)
    throw new Error(`There is no stored result ${path}. Copy a handle from a shortened result.`);
  return { stored };
}
