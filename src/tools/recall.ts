import { z } from "zod";
import { done, tool } from "./tool.js";

export const recallTool = tool({
  name: "recall",
  description: "Search the earlier turns that you no longer see, and the facts remembered in this project.",
  effect: "read",
  schema: z.object({ query: z.string().min(1).max(1000).describe("A few telling words") }),
  run: async ({ query }, context) => done(await context.recall(query)),
});
