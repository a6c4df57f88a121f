import { randomUUID } from "node:crypto";
import { cp, mkdtemp, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { type Env, homeFolder } from "../../base/environment.js";
import { CLI_FILE, packageFile } from "../../base/package.js";
import { privateFolder } from "../../checkout/location.js";
import { scriptedModel } from "../../testing/index.js";
import { demoScript, KILL_AT_STEP } from "../demo-script.js";
import { EXIT_CODES, type JsonOption, say } from "../output.js";

const PROJECT = packageFile("examples/demo");

/** A real model may finish in fewer steps than the script takes. */
const LIVE_KILL_AT_STEP = 2;

const narrate = (text: string) => say(`\n── ${text}\n`);

/** Runs this same CLI as a child, as a user would, and kills it halfway. */
export async function demo(flags: JsonOption & { live?: boolean; sandbox?: boolean }): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "longhaul-demo-"));
  await cp(PROJECT, folder, { recursive: true });
  const name = `demo-${randomUUID().slice(0, 6)}`;
  const model = flags.live ? undefined : await scriptedModel(demoScript());
  const env: Env = model ? { ...model.env, OPENAI_API_KEY: "" } : {};
  const longhaul = (...args: string[]) =>
    execa(process.execPath, [CLI_FILE, ...args], { env, reject: false, stdin: "ignore", all: true });

  say(
    model
      ? "The model in this demo is a scripted stand-in, so it needs no key. All else is real:\nthe graph, Postgres, the shell, the checks and the kill. For a real model, add --live."
      : "This demo uses your configured model, and spends its tokens.",
  );
  try {
    narrate(`A small project has failing tests. Running: longhaul run longhaul.yaml --name ${name}`);
    const sandbox = flags.sandbox === false ? ["--no-sandbox"] : [];
    const first = longhaul("run", join(folder, "longhaul.yaml"), "--name", name, ...sandbox);
    const killAt = `step ${model ? KILL_AT_STEP : LIVE_KILL_AT_STEP}:`;
    let checkout = "";
    for await (const line of first.iterable({ from: "all" })) {
      say(line);
      const thread = /^Thread +(\S+)/.exec(line)?.[1];
      if (thread) checkout = privateFolder(homeFolder(process.env), thread);
      if (!line.startsWith(killAt)) continue;
      if (model) await untilAppended(join(checkout, "CHANGES.md"));
      first.kill("SIGKILL");
    }
    let { exitCode, signal } = await first;
    if (signal === "SIGKILL") {
      narrate(`kill -9 ${first.pid}, in the middle of that step. Running: longhaul resume ${name}`);
      const second = longhaul("resume", name);
      for await (const line of second.iterable({ from: "all" })) say(line);
      ({ exitCode } = await second);
    }
    process.exitCode = exitCode ?? EXIT_CODES.failed;
    if (exitCode === 2) return;

    narrate(`CHANGES.md holds:\n\n${(await readFile(join(folder, "CHANGES.md"), "utf8").catch(() => "")).trimEnd()}`);
    narrate(`Running: longhaul report ${name}`);
    const report = await longhaul("report", name, ...(flags.json ? ["--json"] : []));
    process.stdout.write(`${report.stdout}\n`);
    narrate(`The files are in ${folder}${model ? ". The token counts are the scripted model's." : ""}`);
  } finally {
    await model?.close();
  }
}

async function untilAppended(file: string): Promise<void> {
  for (let tries = 0; tries < 200 && !(await readFile(file, "utf8")).includes("cents"); tries++) await sleep(25);
}
