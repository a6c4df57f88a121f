import { clip } from "../../base/text.js";
import type { Guidance } from "../../tools/guidance.js";
import { bullets, sections } from "./shared.js";

const skillList = ({ skills }: Guidance) =>
  bullets(skills.map(({ name, description, path }) => `${name} (${path}): ${description}`));

/** The project's AGENTS.md and skills. They stand first in a brief, as they are the same at every step. */
export function guidanceText(guidance: Guidance, maxChars: number): string {
  const { agents, skills } = guidance;
  const rest =
    agents.length > maxChars ? "\n[Its middle is left out here. Read the file itself before you begin.]" : "";
  return sections(
    agents && `# The project's AGENTS.md\n${clip(agents, maxChars)}${rest}`,
    skills.length > 0 &&
      `# Skills\nBefore work that one of these describes, read it with read_file.\n${clip(skillList(guidance), maxChars)}`,
  );
}

/** For the owner: what `guidanceText` has to shorten. */
export function shortenedIn(guidance: Guidance, maxChars: number): string[] {
  return Object.entries({ "AGENTS.md": guidance.agents, "The list of skills": skillList(guidance) })
    .filter(([, text]) => text.length > maxChars)
    .map(
      ([name, { length }]) =>
        `${name} has ${length} characters, and a prompt has room for ${maxChars}, so its middle is left out. Shorten it, or raise context.max_tokens if the model's window allows.`,
    );
}
