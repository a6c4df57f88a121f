// One small job through the built CLI, over every protocol of three servers that others wrote.
//
//   node bench/servers.js [SERVER[:PROTOCOL] ...]      The servers are llama.cpp, ollama and litellm.
//
// It needs llama-server, ollama and litellm on PATH, and skips one that is missing. llama.cpp and Ollama run a real
// model, SmolLM3-3B, which real-model/serve.sh makes in $MODEL_DIR. THREADS limits their CPU use.
// Give Ollama a conda environment of its own: it crashes when it finds llama.cpp's libraries beside its own.
// LiteLLM translates to scripted stand-ins. Each job's folder, and each server's log, is kept.
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { availableParallelism, homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { openDatabase } from "../dist/db/open.js";
import { standIn } from "../test/support/providers/index.js";

const CLI = join(import.meta.dirname, "../dist/cli/main.js");
const REAL_MODEL = join(import.meta.dirname, "real-model");
const MODEL_DIR =
  process.env.MODEL_DIR ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "longhaul-real-model");
const WEIGHTS = join(MODEL_DIR, "smollm3-3b-q4_0.gguf");
const THREADS = process.env.THREADS ?? String(availableParallelism());
const WINDOW = 8192;
const KEY = "sk-longhaul-bench";
const GOAL = "Use write_file to write the word hello to greeting.txt. Then call finish_milestone.";

const root = mkdtempSync(join(tmpdir(), "longhaul-servers-"));
const LONGHAUL_HOME = join(root, "home");
const db = openDatabase({ LONGHAUL_HOME });
/** No program here sees the user's keys, settings or models. */
const isolated = (env) => ({ extendEnv: false, env: { PATH: process.env.PATH, HOME: root, ...env } });

/** `start` resolves to the models that the server offers. It registers what must be stopped with `defer`. */
const SERVERS = {
  "llama.cpp": {
    program: "llama-server",
    protocols: ["openai-compatible", "openai", "anthropic"],
    async start(url, defer) {
      const command = ["bash", join(REAL_MODEL, "serve.sh"), "--threads", THREADS];
      await launch("llama.cpp", command, { MODEL_DIR, PORT: url.port }, `${url}health`, defer);
      return [{ model: "smollm3", behind: "real" }];
    },
  },
  ollama: {
    program: "ollama",
    protocols: ["ollama", "openai-compatible", "openai", "anthropic"],
    async start(url, defer) {
      const models = join(root, "ollama-models");
      defer(() => rmSync(models, { recursive: true, force: true }));
      const env = { OLLAMA_HOST: url.host, OLLAMA_MODELS: models, OLLAMA_NO_CLOUD: "1" };
      await launch("ollama", ["ollama", "serve"], { ...env, OLLAMA_CONTEXT_LENGTH: String(WINDOW) }, url, defer);
      const modelfile = join(root, "Modelfile");
      const template = readFileSync(join(REAL_MODEL, "template.gotmpl"), "utf8").trimEnd();
      const parameters = [
        "temperature 0.6",
        "top_p 0.95",
        "stop <|im_end|>",
        "stop </tool_call>",
        `num_thread ${THREADS}`,
      ];
      const lines = [`FROM ${WEIGHTS}`, `TEMPLATE """${template}"""`, ...parameters.map((line) => `PARAMETER ${line}`)];
      writeFileSync(modelfile, lines.join("\n"));
      await execa("ollama", ["create", "smollm3", "--file", modelfile], isolated(env));
      return [{ model: "smollm3", behind: "real" }];
    },
  },
  litellm: {
    program: "litellm",
    protocols: ["openai-compatible", "openai", "anthropic", "google"],
    scripted: true,
    async start(url, defer) {
      const upstreams = [
        { protocol: "openai-compatible", model: "scripted", prefix: "hosted_vllm" },
        { protocol: "anthropic", model: "claude-sonnet-5-5", prefix: "anthropic" },
      ];
      const model_list = [];
      const models = [];
      for (const { protocol, model, prefix } of upstreams) {
        const upstream = await standIn(protocol, { executor }, { model, key: KEY });
        defer(upstream.close);
        const litellm_params = { model: `${prefix}/${model}`, api_base: upstream.url, api_key: KEY };
        model_list.push({ model_name: model, litellm_params });
        models.push({ model, behind: `scripted ${protocol}`, upstream });
      }
      const config = join(root, "litellm.yaml");
      const settings = { litellm_settings: { telemetry: false }, general_settings: { master_key: KEY } };
      writeFileSync(config, JSON.stringify({ model_list, ...settings }));
      const command = ["litellm", "--config", config, "--host", url.hostname, "--port", url.port];
      const env = { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True" };
      await launch("litellm", command, env, `${url}health/liveliness`, defer);
      return models;
    },
  },
};

/** Writes a file long enough for the prompt to be cached, and finishes only once it has read the file back. */
function executor({ latest }) {
  const path = "greeting.txt";
  if (latest.includes(GOAL)) return { name: "write_file", args: { path, content: "hello again\n".repeat(200) } };
  if (!latest.includes("hello again")) return { name: "read_file", args: { path } };
  return { name: "finish_milestone", args: { summary: "Wrote the greeting." } };
}

async function freeUrl() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const url = new URL(`http://127.0.0.1:${probe.address().port}`);
  await once(probe.close(), "close");
  return url;
}

/** Starts a server, and resolves when `health` answers. */
async function launch(name, command, env, health, defer) {
  const file = join(root, `${name}.log`);
  const log = openSync(file, "a");
  const child = execa("nice", command, { ...isolated(env), cwd: root, stdio: ["ignore", log, log], reject: false });
  closeSync(log);
  let ended = false;
  const exited = child.then(() => {
    ended = true;
  });
  defer(() => {
    child.kill();
    return exited;
  });
  const deadline = Date.now() + 300_000;
  while (!(await fetch(health).catch(() => undefined))?.ok) {
    if (ended || Date.now() > deadline) throw new Error(`${name} did not start. See ${file}.`);
    await sleep(500);
  }
}

async function versionOf(program, url) {
  // Ollama asks its server for the version, so it is pointed away from any that the user runs.
  const env = { OLLAMA_HOST: url.host, LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  const { all, code } = await execa(program, ["--version"], { ...isolated(env), all: true, reject: false });
  return code === "ENOENT" ? undefined : (/version(?: is|:| =) (\S+)/i.exec(all)?.[1] ?? "unknown");
}

async function runJob(name, url, provider, model) {
  const folder = join(root, `${name}-${provider}-${model}`);
  mkdirSync(join(folder, "work"), { recursive: true });
  const base_url = provider.startsWith("openai") ? `${url.origin}/v1` : url.origin;
  const limits = { context_window: WINDOW, max_output_tokens: 300 };
  const job = {
    goal: GOAL,
    workspace: { path: "work" },
    models: { default: { model, provider, base_url, api_key_env: "SERVER_KEY", ...limits } },
    tools: { shell: false, memory: false, delegate: false },
    milestones: [{ id: "greet", title: GOAL, checks: [{ file: "greeting.txt", contains: "hello" }] }],
    budget: { steps: 6, replans: 0, time: "20m" },
  };
  writeFileSync(join(folder, "job.json"), JSON.stringify(job, null, 2));
  const options = { ...isolated({ LONGHAUL_HOME, SERVER_KEY: KEY }), cwd: folder, reject: false };
  const longhaul = (...args) => execa(process.execPath, [CLI, ...args, "--json"], options);

  const { exitCode, stdout, stderr } = await longhaul("run", "job.json", "--yes", "--no-wait");
  const { thread, steps, spent, reason } = stdout ? JSON.parse(stdout) : {};
  if (!thread) return { exit: exitCode, reason: stderr || stdout };
  writeFileSync(join(folder, "log.jsonl"), (await longhaul("logs", thread)).stdout);
  const sql = "select sum(cached_tokens) as cached from longhaul.spend where thread_id = $1";
  const [{ cached }] = await db.query(sql, [thread]);
  return { exit: exitCode, steps, tokens: spent.tokens, cached, reason };
}

const only = process.argv.slice(2);
const isChosen = (name, protocol) => only.length === 0 || only.includes(name) || only.includes(`${name}:${protocol}`);

console.error(`Jobs and logs are in ${root}`);
const rows = [];
for (const [name, { program, protocols, scripted, start }] of Object.entries(SERVERS)) {
  const chosen = protocols.filter((protocol) => isChosen(name, protocol));
  if (chosen.length === 0) continue;
  const url = await freeUrl();
  const version = await versionOf(program, url);
  const missing = !version ? program : !scripted && !existsSync(WEIGHTS) && WEIGHTS;
  if (missing) {
    console.error(`Skipping ${name}: ${missing} was not found.`);
    continue;
  }
  const deferred = [];
  try {
    for (const { model, behind, upstream } of await start(url, (stop) => deferred.unshift(stop))) {
      for (const protocol of chosen) {
        upstream?.refused.splice(0);
        const result = await runJob(name, url, protocol, model);
        const [refusal] = upstream?.refused ?? [];
        if (refusal) result.reason = `The stand-in refused: ${refusal}`;
        rows.push({ server: `${name} ${version}`, protocol, model: behind, ...result });
        console.error(JSON.stringify(rows.at(-1)));
      }
    }
  } finally {
    for (const stop of deferred) await stop();
  }
}
console.table(rows);
await db.close();
process.exitCode = rows.length > 0 && rows.every(({ exit }) => exit === 0) ? 0 : 1;
