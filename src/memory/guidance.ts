import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { parse } from "yaml";
import { messageOf, Stop } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { Job } from "../job/schema.js";
import { confine, isWithin } from "../workspace/paths.js";
import { readText } from "../workspace/read.js";
import type { Workspace } from "../workspace/workspace.js";

/* The project's instructions to the model: the workspace's AGENTS.md, and skills in the Agent Skills format. */

export interface Skill {
  name: string;
  description: string;
  folder: string;
  /** What `read_file` takes for its SKILL.md. */
  path: string;
}

export interface Guidance {
  agents: string;
  skills: Skill[];
}

const FILE = "SKILL.md";
const MAX_SKILLS = 200;

const named = (folder: string, name: string) =>
  readdirSync(folder).find((entry) => entry.toLowerCase() === name.toLowerCase());

export async function readGuidance(job: Job, workspace: Workspace): Promise<Guidance> {
  // A link that leads out of the workspace is not followed.
  const agents = await workspace
    .resolve(named(workspace.folder, "AGENTS.md") ?? "AGENTS.md")
    .then(({ absolute }) => readText(absolute).trim())
    .catch(() => "");
  const inWorkspace = (skill: Skill) =>
    isWithin(workspace.folder, skill.folder)
      ? { ...skill, path: join(relative(workspace.folder, skill.folder), basename(skill.path)) }
      : skill;
  try {
    return { agents, skills: listSkills(job).map(inWorkspace) };
  } catch (error) {
    throw new Stop("failed", `The job's skills cannot be read: ${messageOf(error)}`);
  }
}

/** Each of the job's folders is a skill, or holds some. Throws if one cannot be used. */
export function listSkills({ skills: roots = [] }: Job): Skill[] {
  const skills = roots.flatMap((given) => {
    if (!existsSync(given)) throw new Error(`${given} does not exist`);
    const root = realpathSync(given);
    const inside = readdirSync(root, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    const found = [root, ...inside.map(({ name }) => join(root, name)).sort()].flatMap(
      (folder) => readSkill(folder) ?? [],
    );
    if (found.length === 0) throw new Error(`${given} has no ${FILE}, and no folder with one`);
    return found;
  });
  const twice = skills.find(({ name }, index) => skills.findIndex((other) => other.name === name) !== index);
  if (twice) throw new Error(`two skills are called "${twice.name}"`);
  if (skills.length > MAX_SKILLS) throw new Error(`there may be at most ${MAX_SKILLS} skills`);
  return skills;
}

function readSkill(folder: string): Skill | undefined {
  const file = named(folder, FILE);
  if (!file) return undefined;
  const path = join(folder, file);
  if (!isWithin(folder, realpathSync(path))) throw new Error(`${path} is a link that leads out of its folder`);
  let head: { name?: unknown; description?: unknown } | null;
  try {
    head = parse(/^\s*---[ \t]*\n(.*?)\n---/s.exec(readText(path))?.[1] ?? "");
  } catch (error) {
    throw new Error(`${path}: ${oneLine(messageOf(error), 200)}`);
  }
  if (typeof head?.description !== "string") throw new Error(`${path} needs a description, between two lines of ---`);
  const name = oneLine(String(head.name ?? basename(folder)), 64).replace(/[\s/]/g, "-");
  return { name, description: oneLine(head.description, 1024), folder, path: `skill:${name}/${file}` };
}

/** Where `skill:NAME/FILE` leads. Undefined for any other path. */
export function inSkill(skills: Skill[], path: string): Promise<{ absolute: string }> | undefined {
  const [, name, file] = /^skill:([^/]+)(?:\/(.+))?$/.exec(path.trim()) ?? [];
  if (name === undefined) return undefined;
  const skill = skills.find((each) => each.name === name);
  if (!skill) throw new Error(`There is no skill "${name}".`);
  return confine(skill.folder, [], file ?? basename(skill.path));
}
