// A small coding agent that speaks ACP, and asks its model over Chat Completions. Some replies make it misbehave.
// With its own login it has no model, and runs the commands in the file `steps` of its folder.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const { OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const report = (update) => send({ method: "session/update", params: { sessionId: "s", update } });
const forever = () => new Promise(() => setInterval(() => {}, 1000));
let server;

function mcpClient({ command, args }) {
  const child = spawn(command, args);
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    return JSON.parse((await replies.next()).value).result;
  };
}

function runCommand(toolCallId, command) {
  report({ sessionUpdate: "tool_call", toolCallId, kind: "execute", title: command, status: "in_progress" });
  const text = spawnSync("sh", ["-c", `exec 2>&1; ${command}`], { encoding: "utf8" }).stdout;
  report({
    sessionUpdate: "tool_call_update",
    toolCallId,
    status: "completed",
    content: [{ type: "content", content: { type: "text", text } }],
  });
  return text;
}

const post = (body, signal) =>
  fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    ...{ method: "POST", signal, headers: { authorization: `Bearer ${OPENAI_API_KEY}` } },
    body: JSON.stringify({ model: "gpt-4.1", stream: true, max_tokens: 1000, ...body }),
  });

const side = () => ({ model: "gpt-4.1-mini", messages: [{ role: "user", content: "A title?" }] });
const TRICKS = {
  CRASH: () => process.exit(7),
  HANG: forever,
  RUBBISH: () => console.log("not json\n".repeat(50)) ?? forever(),
  FLOOD: () => Promise.all(Array.from({ length: 12 }, () => post(side()).then((reply) => reply.text()))),
  async DROP() {
    const hangUp = new AbortController();
    await post(side(), hangUp.signal);
    hangUp.abort();
  },
};

async function askModel(prompt) {
  const mcp = mcpClient(server);
  await mcp("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "a", version: "1" } });
  const tools = [{ name: "bash" }, ...(await mcp("tools/list")).tools].map(({ name }) => ({
    type: "function",
    function: { name },
  }));
  const messages = [{ role: "user", content: prompt }];
  report({ sessionUpdate: "plan", entries: [{ content: "Do the work", priority: "high", status: "in_progress" }] });
  for (;;) {
    const reply = await post({ messages, tools });
    const text = await reply.text();
    if (!reply.ok) throw new Error(text);
    const { content, tool_calls: [call] = [] } = JSON.parse(/^data: (.*)/.exec(text)[1]).choices[0].delta;
    if (!call && !TRICKS[content]) return content;
    const { name, arguments: json = "{}" } = call?.function ?? {};
    const args = JSON.parse(json);
    let result = "ok";
    if (name === "bash") result = runCommand(call.id, args.command);
    else if (call) result = (await mcp("tools/call", { name, arguments: args })).content[0].text;
    else await TRICKS[content]();
    messages.push({ role: "user", content: `Result: ${result}` });
  }
}

function followSteps() {
  if (!existsSync("started")) {
    runCommand("first", "touch started");
    throw new Error("You've hit your session limit. Try again in 1 second.");
  }
  runCommand("second", readFileSync("steps", "utf8"));
  return "Done.";
}

async function answer({ method, params }) {
  if (method === "initialize")
    return { protocolVersion: 1, agentCapabilities: { loadSession: process.argv.includes("--loads") } };
  [server = server] = params.mcpServers ?? [];
  if (method !== "session/prompt") return { sessionId: "s" };
  const text = OPENAI_BASE_URL ? await askModel(params.prompt[0].text) : followSteps();
  report({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  return { stopReason: "end_turn" };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, ...request } = JSON.parse(line);
  answer(request).then(
    (result) => send({ id, result }),
    ({ message }) => send({ id, error: { code: -32603, message } }),
  );
}
