// What the two LangChain agents share: the model, the stock Postgres saver, and a checkpoint before every step.
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { ChatOpenAICompletions } from "@langchain/openai";
import pg from "pg";
import { task, work } from "./child.js";

/** A streaming `invoke` counts its tokens with a table that it would download. It is spared that work. */
class Model extends ChatOpenAICompletions {
  getNumTokens = async () => 0;
}

export const model = new Model({
  model: "scripted",
  streaming: true,
  apiKey: "none",
  configuration: { baseURL: process.env.OPENAI_BASE_URL },
});
export const checkpointer = new PostgresSaver(new pg.Pool(task.connection), undefined, { schema: task.schema });
await checkpointer.setup();

export function drive(agent) {
  const input = task.resume ? null : { messages: [{ role: "user", content: "Read every file." }] };
  return work(() =>
    agent.invoke(input, { configurable: { thread_id: task.thread }, durability: "sync", recursionLimit: 1e9 }),
  );
}
