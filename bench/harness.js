// What the step benchmarks share: files to read, a model that asks for one at each step, and an agent in a child process.
import { fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

export const randomText = () => randomBytes(1152).toString("base64");
export const round = (value, digits = 1) => Number(value.toFixed(digits));
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function makeFiles(folder, count) {
  mkdirSync(folder, { recursive: true });
  for (let index = 0; index < count; index++) writeFileSync(join(folder, `f${index}`), randomText());
}

export async function schemaBytes(db, schema) {
  const sql = `select coalesce(sum(pg_total_relation_size(c.oid)), 0)::float8 as bytes from pg_class c
               join pg_namespace n on n.oid = relnamespace where nspname = $1 and relkind = 'r'`;
  return (await db.query(sql, [schema]))[0].bytes;
}

/**
 * A scripted model that answers at once, in a stream if it is asked to, and counts a token for four bytes.
 * @param onStep Gets each request that offers tools, and returns the call to make. The others get a summary.
 */
export async function instantModel(onStep) {
  let serial = 0;
  const server = createServer(async (request, response) => {
    const bytes = Buffer.concat(await request.toArray().catch(() => []));
    const call = bytes.includes('"tools":[{') && (await onStep(bytes));
    const tool_calls = call && [
      {
        id: `call_${serial++}`,
        type: "function",
        function: { name: call.name, arguments: JSON.stringify(call.args ?? {}) },
      },
    ];
    const message = { role: "assistant", ...(call ? { content: null, tool_calls } : { content: randomText() }) };
    const prompt_tokens = Math.ceil(bytes.length / 4);
    const usage = { prompt_tokens, completion_tokens: 20, total_tokens: prompt_tokens + 20 };
    const finish_reason = call ? "tool_calls" : "stop";
    const id = `reply_${serial++}`;
    if (!bytes.includes('"stream":true')) {
      response.setHeader("content-type", "application/json");
      response.end(
        JSON.stringify({ id, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage }),
      );
      return;
    }
    const choices = [
      ...deltasOf(message).map((delta) => [{ index: 0, delta }]),
      [{ index: 0, delta: {}, finish_reason }],
    ];
    const chunks = [...choices.map((each) => ({ choices: each })), { choices: [], usage }];
    response.setHeader("content-type", "text/event-stream");
    for (const chunk of chunks)
      response.write(`data: ${JSON.stringify({ id, object: "chat.completion.chunk", ...chunk })}\n\n`);
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    env: {
      LONGHAUL_MODEL: "scripted",
      LONGHAUL_SCRIPTED_MODEL: "1",
      OPENAI_BASE_URL: `http://127.0.0.1:${server.address().port}/v1`,
    },
    close: () => server.close().closeAllConnections(),
  };
}

/** A message in the pieces of a stream: four characters at a time for a call, and 200 for a summary. */
function deltasOf({ content, tool_calls }) {
  if (!tool_calls) return content.match(/.{1,200}/g).map((piece) => ({ role: "assistant", content: piece }));
  const [{ function: called, ...call }] = tool_calls;
  return [
    { role: "assistant", tool_calls: [{ index: 0, ...call, function: { name: called.name, arguments: "" } }] },
    ...called.arguments
      .match(/.{1,4}/g)
      .map((piece) => ({ tool_calls: [{ index: 0, function: { arguments: piece } }] })),
  ];
}

/** Starts one of the agents in `peers/`. `ready` is when it has loaded its code and begins to work. */
export function startAgent(name, task, env) {
  const file = join(import.meta.dirname, "peers", `${name}.js`);
  const child = fork(file, [JSON.stringify(task)], { env, execArgv: ["--expose-gc", ...process.execArgv] });
  const exited = once(child, "exit");
  return {
    exited,
    ready: once(child, "message").then(() => performance.now()),
    /** Its CPU time and memory so far. */
    async usage(collect = false) {
      child.send({ collect });
      return (await once(child, "message"))[0];
    },
    kill: () => child.kill("SIGKILL") && exited,
  };
}
