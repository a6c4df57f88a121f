import { z } from "zod";
import { submissionSchema } from "../plan/revise.js";

/* Calls that steer the graph. They have no `run`: the nodes act on them. */

export const submitPlan = {
  name: "submit_plan",
  description: "Submit the plan. This ends planning.",
  schema: submissionSchema,
};

export const finishMilestone = {
  name: "finish_milestone",
  description: "Say that the current milestone is done. Its checks are then run.",
  schema: z.object({
    summary: z
      .string()
      .default("")
      .describe("For the owner, briefly: what you did, and what you could not do or check"),
  }),
};

export const giveUp = {
  name: "give_up",
  description:
    "Say that this milestone cannot be done as planned, after you have tried. Its changes are undone, and the planner gets your reason.",
  schema: z.object({ reason: z.string() }),
};

export const disputeCheck = {
  name: "dispute_check",
  description:
    "Say that the milestone is done, and that one of the planner's checks is itself wrong. Your files stay, and the other checks are run.",
  schema: z.object({
    check: z.string().trim().min(1).describe("Its command or file"),
    why: z.string().trim().min(1).max(2000),
  }),
};

export const askHuman = {
  name: "ask_human",
  description:
    "Ask the owner for a fact or a choice that you cannot find or safely assume. All work stops until they answer, which may take hours.",
  schema: z.object({ question: z.string().min(1).max(4000) }),
};

const wanted = (what: string) => z.string().trim().max(1000).optional().describe(what);

export const requestAccess = {
  name: "request_access",
  description:
    "Ask the owner for one thing that the sandbox refuses and the work needs. All work stops until they decide, which may take hours.",
  schema: z
    .object({
      host: wanted("HOST, HOST:PORT or unix:SOCKET, to connect to"),
      path: wanted("A file or folder outside the workspace, to read"),
      file: wanted("A protected file, to change"),
      why: z.string().trim().min(1).max(4000),
    })
    .refine(
      ({ host, path, file }) => [host, path, file].filter(Boolean).length === 1,
      "give one of host, path and file",
    ),
};

const MAX_WAIT_SECONDS = 30 * 86_400;

export const wait = {
  name: "wait",
  description: "Sleep, at no cost, while a background process or something outside takes time.",
  schema: z.object({ seconds: z.number().nonnegative().max(MAX_WAIT_SECONDS) }),
};

export const remember = {
  name: "remember",
  description: "Keep one lasting fact for later jobs on this project, such as how to run its tests. Not for progress.",
  schema: z.object({ fact: z.string().trim().min(1).max(2000) }),
};

export const delegate = {
  name: "delegate",
  description:
    "Have a helper answer one question that takes much reading. It can only read, and knows nothing of your work.",
  schema: z.object({ question: z.string().trim().min(1).max(4000) }),
};

export const submitVerdict = {
  name: "submit_verdict",
  description: "Give your verdict.",
  schema: z.object({ reason: z.string().default("").describe("What in the files decides it"), pass: z.boolean() }),
};
