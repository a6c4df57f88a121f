import { z } from "zod";
import { command } from "./fields.js";

export const AGENT_NAMES = ["claude", "codex", "gemini", "opencode"] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

export const asAgentName = (written: string): AgentName | undefined =>
  AGENT_NAMES.find((name) => name === written.trim().toLowerCase());

const NOT_A_NAME = `expected ${AGENT_NAMES.join(", ")}, or { command: [...] } for any other agent that speaks ACP`;

const writtenOut = z
  .strictObject({
    name: z.enum(AGENT_NAMES, NOT_A_NAME).optional(),
    command: z.array(command).min(1).optional().describe("A program that speaks ACP over stdio, and its arguments."),
    login: z.boolean().optional().describe("It uses its own login. Its cost and its tokens are then not counted."),
  })
  .refine(({ name, command }) => name ?? command, "needs `name` or `command`");

export const agentSchema = z.union([
  z.string().transform((written, context): AgentConfig => {
    const name = asAgentName(written);
    if (!name) context.addIssue(NOT_A_NAME);
    return { name };
  }),
  writtenOut,
]);

export type AgentConfig = z.output<typeof writtenOut>;
