import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { parse } from "yaml";
import { messageOf, Stop } from "../base/errors.js";
import { confine, isWithin } from "../base/paths.js";
import { nearest, oneLine } from "../base/text.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import { readText } from "../checkout/read.js";
import type { Job } from "../job/schema.js";

/* The project's instructions to the model: the workspace's AGENTS.md, and skills in the Agent Skills format. */

export interface Skill {
  name: string;
  description: string;
  folder: string;
  /** The path by which `read_file` reads the skill's SKILL.md. */
  path: string;
}

export interface Guidance {
  agents: string;
  skills: Skill[];
  /** For the owner: what could not be read. */
  problems: string[];
}

const FILE = "SKILL.md";
const MAX_SKILLS = 200;

const named = (folder: string, name: string) =>
  readdirSync(folder).find((entry) => entry.toLowerCase() === name.toLowerCase());

export async function readGuidance(job: Job, workspace: HeldCheckout): Promise<Guidance> {
  const problems: string[] = [];
  const file = named(workspace.folder, "AGENTS.md");
  // A link that leads out of the workspace is not followed.
  const agents = await (file && !workspace.protection.hides(file) ? workspace.resolve(file) : undefined)
    ?.then(({ absolute }) => readText(absolute, file).trim())
    .catch((error) => void problems.push(`The models are not given AGENTS.md: ${messageOf(error)}`));
  const inWorkspace = (skill: Skill) =>
    isWithin(workspace.folder, skill.folder)
      ? { ...skill, path: join(relative(workspace.folder, skill.folder), basename(skill.path)) }
      : skill;
  try {
    const { skills, unusable } = listSkills(job);
    problems.push(...unusable.map((problem) => `A skill is left out: ${problem}`));
    return { agents: agents ?? "", skills: skills.map(inWorkspace), problems };
  } catch (error) {
    throw new Stop("failed", `The job's skills cannot be read: ${messageOf(error)}`);
  }
}

/** Lists the job's skills. Each listed folder is a skill or holds skills. Throws if a folder has no usable skill. */
export function listSkills({ skills: roots = [] }: Job): { skills: Skill[]; unusable: string[] } {
  const found = roots.map(skillsIn);
  const skills = [...new Map(found.flatMap((each) => each.skills).map((skill) => [skill.folder, skill])).values()];
  const twice = skills.find(({ name }, index) => skills.findIndex((other) => other.name === name) !== index);
  if (twice) throw new Error(`two skills are called "${twice.name}"`);
  if (skills.length > MAX_SKILLS) throw new Error(`there may be at most ${MAX_SKILLS} skills`);
  return { skills, unusable: found.flatMap(({ unusable }) => unusable) };
}

function skillsIn(root: string): { skills: Skill[]; unusable: string[] } {
  if (!existsSync(root)) throw new Error(`${root} does not exist`);
  const skills: Skill[] = [];
  const unusable: string[] = [];
  for (const path of [
    root,
    ...readdirSync(root)
      .sort()
      .map((name) => join(root, name)),
  ]) {
    try {
      const skill = statSync(path).isDirectory() ? readSkill(realpathSync(path)) : undefined;
      if (skill) skills.push(skill);
    } catch (error) {
      unusable.push(messageOf(error));
    }
  }
  if (skills.length === 0) throw new Error(unusable[0] ?? `${root} has no ${FILE}, and no folder with one`);
  return { skills, unusable };
}

function readSkill(folder: string): Skill | undefined {
  const file = named(folder, FILE);
  if (!file) return undefined;
  const path = join(folder, file);
  if (!isWithin(folder, realpathSync(path))) throw new Error(`${path} is a link that leads out of its folder`);
  const head = readHead(/^\s*---[ \t]*\n(.*?)\n---/s.exec(readText(path))?.[1] ?? "", path);
  if (typeof head?.description !== "string") throw new Error(`${path} needs a description, between two lines of ---`);
  const name = oneLine(String(head.name ?? basename(folder)), 64).replace(/[\s/]/g, "-");
  return { name, description: oneLine(head.description, 1024), folder, path: `skill:${name}/${file}` };
}

/** Parses front matter. The description is quoted first, as YAML would read a colon or # in a sentence as syntax. */
function readHead(yaml: string, path: string): { name?: unknown; description?: unknown } | null {
  const plain = /^description:[ \t]+([^\s"'|>].*(?:\n[ \t]+.*)*)/m;
  try {
    return parse(yaml.replace(plain, (_, text) => `description: ${JSON.stringify(text)}`));
  } catch (error) {
    throw new Error(`${path}: ${oneLine(messageOf(error), 200)}`);
  }
}

/** Where `skill:NAME/FILE` leads. Undefined for any other path. */
export function inSkill(skills: Skill[], path: string): Promise<{ absolute: string }> | undefined {
  const [, name, file] = /^skill:([^/]+)(?:\/(.+))?$/.exec(path.trim()) ?? [];
  if (name === undefined) return undefined;
  const skill = skills.find((each) => each.name === name);
  if (!skill)
    throw new Error(
      `There is no skill "${name}".${nearest(
        name,
        skills.map((each) => each.name),
      )}`,
    );
  return confine(skill.folder, [], file ?? basename(skill.path));
}
