// An agent appends a line and pays at each step, while Longhaul and the agent are killed in turns.
import { EventEmitter, once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { agentProvider } from "./agent-provider.js";
import { readJournal } from "./billing-server.js";
import { processesWith, seededDelays, startCli } from "./killing.js";

export async function killAgents({ root, env: given, kills, seed }) {
  const delays = seededDelays(seed, kills, 500);
  const totals = { ofLonghaul: 0, ofTheAgent: 0, finishedSteps: 0 };
  const finished = new Set();
  const requests = new EventEmitter();
  let serial = 0;
  let repeated = 0;
  const wantsMore = () => totals.ofLonghaul + totals.ofTheAgent < kills;

  // A step has finished once its result comes back to the provider. A new conversation asks for the last payment again, once.
  const provider = await agentProvider(({ body: { messages } }) => {
    requests.emit("request");
    const wrote = /^Result: wrote (\d+)/.exec(messages.at(-1).content)?.[1];
    if (wrote) finished.add(wrote);
    const repeats = messages.length === 1 && repeated < serial;
    if (repeats) repeated = serial;
    if (wrote || repeats) return { call: "billing__pay", args: { to: String(serial), amount: 1 } };
    return wantsMore() ? { run: `echo ${++serial} >> log; sleep 0.05; echo wrote ${serial}` } : "Done.";
  });

  const [folder, journal, mark] = ["work", "journal", "agent-mark"].map((name) => join(root, name));
  mkdirSync(folder);
  const pay = { approve: false, reconcile: { tool: "find_payment", args: { to: "{to}" } } };
  const job = {
    goal: "Log and pay.",
    workspace: { path: folder },
    agent: { command: [process.execPath, join(import.meta.dirname, "agent.js"), mark] },
    mcp: {
      billing: { command: [process.execPath, join(import.meta.dirname, "billing-server.js"), journal], tools: { pay } },
    },
    done_when: [{ file: "log" }],
    budget: { steps: 1e5, milestone_steps: 1e5, attempts: 1000, tokens: "1B" },
  };
  writeFileSync(join(folder, "log"), "");
  writeFileSync(`${folder}.json`, JSON.stringify(job));

  for (let exitCode; exitCode !== 0; ) {
    const run = startCli(["run", `${folder}.json`], { ...given, ...provider.env });
    let isOver = false;
    const killing = (async () => {
      while (wantsMore() && !isOver) {
        await Promise.race([run, once(requests, "request")]);
        await sleep(delays.pop() ?? 0);
        if (totals.ofLonghaul <= totals.ofTheAgent) {
          totals.ofLonghaul += Number(run.kill("SIGKILL"));
          return;
        }
        const [agent] = await processesWith(`agent.js ${mark}`);
        if (agent) totals.ofTheAgent += Number(process.kill(agent, "SIGKILL"));
      }
    })();
    const ended = await run;
    isOver = true;
    await killing;
    ({ exitCode } = ended);
    if (exitCode !== 0 && ended.signal !== "SIGKILL")
      throw new Error(`A run ended with exit code ${exitCode}:\n${ended.stdout}${ended.stderr}`);
  }
  provider.close();

  const logged = readFileSync(join(folder, "log"), "utf8").split("\n");
  const paid = existsSync(journal) ? readJournal(journal).map(({ to }) => to) : [];
  const faults = {
    lostSteps: [...finished].filter((line) => !logged.includes(line)).length,
    paidTwice: paid.length - new Set(paid).size,
    strayProcesses: (await processesWith(root)).length,
  };
  return { totals: { ...totals, finishedSteps: finished.size, payments: paid.length }, faults };
}
