import { z } from "zod";
import { checksSchema } from "../job/checks.js";
import { anyObject } from "../job/fields.js";
import { jobJsonSchema } from "../job/parse.js";
import { patternsSchema, plainMilestoneSchema } from "../job/schema.js";

/* The graph as a client sees it. Studio builds its forms from these. */

const count = z.int().nonnegative();
const tree = z.string().regex(/^[\da-f]{40}$/, "expected a snapshot's id");
const texts = z.array(z.string());

const planSchema = z.looseObject({
  milestones: z.array(
    z.looseObject({
      ...plainMilestoneSchema.shape,
      id: z.string(),
      title: z.string(),
      checks: checksSchema,
      author: z.enum(["owner", "planner"]),
      status: z.enum(["pending", "active", "done"]),
      attempts: count,
    }),
  ),
  proposed: z.looseObject({ done_when: checksSchema, protect: patternsSchema }),
  replans: count,
});

/** The fields that an edit of the state may hold. Only Longhaul may change the other channels. */
export const editSchema = z
  .strictObject({
    status: z
      .enum(["running", "complete", "needs_human", "halted", "blocked", "failed", "paused", "sleeping", "cancelled"])
      .describe("Setting it to complete proves nothing: only the checks do."),
    reason: z.string(),
    waiting: z.array(
      z.looseObject({ id: z.string(), kind: z.string(), text: z.string(), plan: planSchema.optional() }),
    ),
    steering: texts.describe("Your notes, which every prompt repeats word for word."),
    plan: planSchema,
    knowledge: z
      .object({
        prose: z.string(),
        receipts: z.array(
          z.object({
            text: z.string(),
            reach: z.enum(["none", "files", "outside"]),
            milestone: z.string(),
            withoutResult: z.string().optional(),
          }),
        ),
        deadEnds: texts,
      })
      .describe("What remains of the turns that were compacted."),
    setbacks: count.describe("Failed attempts at this milestone."),
    files: z.object({ snapshot: tree, baseline: tree, verified: tree }).describe("Snapshots of the workspace."),
    messages: z.unknown(),
  })
  .partial();

/** A run's `context`, or an assistant's. */
export const contextSchema = z.object({
  model: z.string().min(1).optional().describe("Replaces the default model."),
  yes: z.boolean().optional().describe("Approves plans and milestones without asking. Never actions."),
  budget: anyObject.optional().describe('New totals, such as { "steps": 2000 }.'),
});

const messages = { type: "array", items: { type: "object" }, langgraph_type: "messages" };
const { $schema: _, ...job } = jobJsonSchema;
const editable = z.toJSONSchema(editSchema, { io: "input" });
const state = { ...editable, additionalProperties: true, properties: { job, ...editable.properties, messages } };

export const GRAPH_SCHEMAS = {
  input: {
    type: "object",
    properties: {
      goal: { type: "string", description: "What to achieve. The thread gets an empty folder of its own." },
      job: { ...job, description: "Or a whole job, as in a job file." },
      messages: { ...messages, description: "Or a chat message, which is taken as the goal." },
    },
  },
  output: state,
  state,
  config: z.toJSONSchema(contextSchema, { io: "input" }),
};
