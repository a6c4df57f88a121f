import { realpath } from "node:fs/promises";
import { execa } from "execa";
import { type Env, homeFolder } from "../../base/environment.js";
import { messageOf } from "../../base/errors.js";
import { readSignIn, signInFile } from "../../base/sign-ins.js";
import { digest, oneLine } from "../../base/text.js";
import { formatCost } from "../../budget/limits.js";
import { OLDEST_GIT } from "../../checkout/snapshots/merge.js";
import { openDatabase } from "../../db/open.js";
import type { AgentConfig } from "../../job/agent.js";
import type { Job } from "../../job/schema.js";
import { shellOf } from "../../job/shell.js";
import { nextStep } from "../../model-calls/ask.js";
import { commandOf, findProgram, whyAgentIsMissing } from "../../models/agents.js";
import { chatWith } from "../../models/call.js";
import { userSays } from "../../models/chat.js";
import { embed } from "../../models/embeddings.js";
import { askOllamaForWindow } from "../../models/ollama-window.js";
import { type Model, missingKey, type Role } from "../../models/resolve.js";
import { describeModel, modelsOf } from "../../models/roles.js";
import { redactor } from "../../models/secrets.js";
import { whySandboxIsNeeded } from "../../sandbox/missing-sandbox.js";
import { describeSandbox, openShell } from "../../sandbox/shell.js";
import { finishMilestone } from "../../tools/control.js";
import { specOf } from "../../tools/tool.js";
import type { Diagnosis } from "./commands.js";
import { tryCommands } from "./commands.js";

const PROBE_LIMIT_MS = 120_000;
const PROBE_OUTPUT_TOKENS = 4000;

/**
 * Tests everything that a job depends on. Roles with the same model and settings share one very small request.
 * @param attended Whether the owner reads the notices as they come, and so can sign in to an MCP server.
 */
export async function* diagnoseSetup(
  job: Job,
  env: Env,
  onNotice: (text: string) => void,
  attended = false,
): AsyncGenerator<Diagnosis> {
  const git = await execa("git", ["--version"], { reject: false });
  yield git.failed
    ? { topic: "git", level: "failed", text: "git is not installed, and snapshots need it" }
    : describeGit(git.stdout);
  yield await database(env, onNotice);
  const ofSandbox = await sandbox(job, env);
  yield ofSandbox;
  if (ofSandbox.level !== "failed") yield* tryCommands(job, env, onNotice);
  if (Object.keys(job.mcp).length > 0)
    yield* attended ? serversAfterSignIn(job, env, onNotice) : [await servers(job, env)];

  const tried = new Map<string, { model: Model; roles: Role[] }>();
  try {
    for (const { role, model } of modelsOf(job, {}, { env })) {
      if (model.agent) {
        yield diagnoseAgent(model.agent, model, env);
        continue;
      }
      const { provider, name, baseUrl, keyVariable, reasoning, extraBody } = model;
      const identity = digest([role === "embeddings", provider, name, baseUrl, keyVariable, reasoning, extraBody]);
      tried.set(identity, { model, roles: [...new Set([...(tried.get(identity)?.roles ?? []), role])] });
    }
  } catch (error) {
    yield { topic: "model", level: "invalid", text: messageOf(error) };
    return;
  }
  for (const { model: assumed, roles } of tried.values()) {
    const embeds = roles.includes("embeddings");
    const model = embeds ? assumed : await withRealWindow(assumed);
    const finding = await (embeds
      ? probeEmbeddings(model)
      : probe(
          model,
          roles.some((role) => role !== "summarizer"),
        ));
    yield { ...finding, text: redactor(job, env)(`${finding.text} (${roles.join(", ")})`) };
    if (!embeds) yield* describe(model, job.budget.currency);
  }
}

function diagnoseAgent(agent: AgentConfig, model: Model, env: Env): Diagnosis {
  const [missing, unkeyed] = [whyAgentIsMissing(agent, env), missingKey(model)];
  if (missing) return { topic: "agent", level: "failed", text: missing };
  if (unkeyed)
    return { topic: "agent", level: "blocked", text: `${unkeyed}. To use its own login, give --agent-login` };
  return {
    topic: "agent",
    level: "ok",
    text: `${describeModel(model)}, from ${findProgram(commandOf(agent)[0] ?? "", env)}`,
  };
}

async function withRealWindow(model: Model): Promise<Model> {
  if (model.provider !== "ollama" || model.windowKnown) return model;
  const window = await askOllamaForWindow(model, AbortSignal.timeout(PROBE_LIMIT_MS));
  return window ? { ...model, window, windowKnown: true } : model;
}

async function database(env: Env, onNotice: (text: string) => void): Promise<Diagnosis> {
  const db = openDatabase(env, onNotice);
  try {
    await db.check();
    return { topic: "database", level: "ok", text: db.label };
  } catch (error) {
    return { topic: "database", level: "blocked", text: messageOf(error) };
  } finally {
    await db.close();
  }
}

async function sandbox(job: Job, env: Env): Promise<Diagnosis> {
  const config = shellOf(job);
  const shell = await openShell(config, await realpath(job.workspace.path ?? "."), homeFolder(env), env);
  const refusal = whySandboxIsNeeded(job, shell, env, "give `run` the flag --no-sandbox.");
  if (refusal) return { topic: "sandbox", level: "failed", text: refusal };
  return { topic: "sandbox", level: shell.sandbox ? "ok" : "warning", text: describeSandbox(shell) };
}

async function servers(job: Job, env: Env): Promise<Diagnosis> {
  try {
    const { tools, problems, close } = await (await import("../../tools/mcp/tools.js")).connectServers(job, env);
    await close();
    const list = tools.map(({ name, effect }) => `${name} (${effect})`).join(", ");
    return { topic: "mcp", level: problems.length > 0 ? "warning" : "ok", text: [list, ...problems].join(". ") };
  } catch (error) {
    return { topic: "mcp", level: "blocked", text: redactor(job, env)(messageOf(error)) };
  }
}

/** Tests the MCP servers, and signs in to each server that has asked for a sign-in, here or during a run. */
async function* serversAfterSignIn(job: Job, env: Env, onNotice: (text: string) => void): AsyncGenerator<Diagnosis> {
  const { signIn } = await import("../../tools/mcp/oauth/sign-in.js");
  let finding = await servers(job, env);
  for (const [name, { url, api_key_env }] of Object.entries(job.mcp)) {
    if (!url || api_key_env || !readSignIn(signInFile(env, url)).challenge) continue;
    try {
      await signIn(url, env, (address) =>
        onNotice(`To sign in to the MCP server ${name}, open this address in a browser:\n${address}`),
      );
    } catch (error) {
      const cause = oneLine(redactor(job, env)(messageOf(error)), 300);
      const text = `Signing in to the MCP server ${name} failed: ${cause}. If the server takes a fixed token, name its variable in mcp.${name}.api_key_env.`;
      yield { topic: "mcp", level: "blocked", text };
      return;
    }
    yield { topic: "mcp", level: "ok", text: `You are signed in to the MCP server ${name}.` };
    // The servers are tried in order, so the next one that asks for a sign-in is found only now.
    finding = await servers(job, env);
  }
  yield finding;
}

async function probe(model: Model, needsTools: boolean): Promise<Diagnosis> {
  const found = (level: Diagnosis["level"], text: string) => ({ topic: "model", level, text });
  const unkeyed = missingKey(model);
  if (unkeyed) return found("blocked", unkeyed);

  const where = `${model.name} at ${model.baseUrl}`;
  const request = userSays(needsTools ? `Call ${finishMilestone.name} with the summary "ok".` : "Say ok.");
  const prompt = {
    system: "This is a test of the connection.",
    messages: [request],
    tools: needsTools ? [specOf(finishMilestone)] : [],
  };
  const options = {
    maxOutputTokens: Math.min(PROBE_OUTPUT_TOKENS, model.maxOutputTokens),
    signal: AbortSignal.timeout(PROBE_LIMIT_MS),
  };
  const outcome = await chatWith(model)(prompt, options).catch(() => undefined);
  if (!outcome) return found("blocked", `${where}: no answer in two minutes`);
  if (outcome.kind === "exhausted") return found("warning", `${where} answers, but ${outcome.message}`);
  if (outcome.kind !== "answer")
    return found(
      "blocked",
      `${where}: ${outcome.message} ${outcome.kind === "rejected" ? "" : nextStep(model, outcome)}`.trim(),
    );
  if (needsTools && outcome.calls.length === 0)
    return found("warning", `${where} answers, but did not call a tool when asked`);
  return found("ok", `${where} answers${needsTools ? " and calls tools" : ""}`);
}

async function probeEmbeddings(model: Model): Promise<Diagnosis> {
  const outcome = await embed(model, ["ok"], AbortSignal.timeout(PROBE_LIMIT_MS)).catch(() => undefined);
  const where = `${model.name} at ${model.baseUrl}`;
  if (outcome?.kind === "vectors") return { topic: "model", level: "ok", text: `${where} embeds` };
  return { topic: "model", level: "blocked", text: `${where}: ${outcome?.message ?? "no answer in two minutes"}` };
}

function* describe({ name, price, window, windowKnown }: Model, currency: string): Generator<Diagnosis> {
  // The price is scaled up from a thousand tokens, because some rates rise for very long prompts.
  const million = (input: number, output: number) =>
    formatCost((price?.({ input, cached: 0, output }) ?? 0) * 1000, currency);
  yield price
    ? { topic: "price", level: "ok", text: `${million(1000, 0)} in, ${million(0, 1000)} out, per million tokens` }
    : {
        topic: "price",
        level: "warning",
        text: `unknown for ${name}. A cost budget needs --price, or models.default.price`,
      };
  yield windowKnown
    ? { topic: "window", level: "ok", text: `${window} tokens` }
    : {
        topic: "window",
        level: "warning",
        text: `unknown for ${name}. Set context_window if your server drops old messages silently`,
      };
}

function describeGit(version: string) {
  const isTooOld = (/\d+\.\d+/.exec(version)?.[0] ?? "").localeCompare(OLDEST_GIT, "en", { numeric: true }) < 0;
  return isTooOld
    ? ({ topic: "git", level: "failed", text: `${version} cannot merge work. Install ${OLDEST_GIT} or later` } as const)
    : ({ topic: "git", level: "ok", text: version } as const);
}
