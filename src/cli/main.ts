#!/usr/bin/env node

import { readFileSync } from "node:fs";
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { BusyError, DatabaseError, ForgeError, messageOf, Stop, UsageError } from "../base/errors.js";
import { packageFile } from "../base/package.js";
import { BAD_USAGE, EXIT_CODES, say } from "./output.js";

// Node 20 lacks this global. Without it, pg detects its runtime by loading `fetch`, a sixth of the time of `status`.
if (!("navigator" in globalThis)) Object.assign(globalThis, { navigator: { userAgent: "Node.js/20" } });

/* Each command's code is loaded when it runs, so that help and usage errors answer at once. */
const runCommands = () => import("./commands/run.js");
const decideCommands = () => import("./commands/decide.js");
const inspectCommands = () => import("./commands/inspect.js");
const travelCommands = () => import("./commands/travel.js");
const reviewCommands = () => import("./commands/review.js");
const upkeepCommands = () => import("./commands/upkeep.js");

const repeated = (value: string, earlier: string[] = []) => [...earlier, value];

function pairs(value: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, text] = /^([\w-]+)=(.*)$/s.exec(value) ?? [];
  if (key === undefined || text === undefined) throw new InvalidArgumentError("Write it as KEY=VALUE.");
  return { ...earlier, [key]: text };
}

const pairList = (value: string, earlier: Record<string, string> = {}) =>
  value.split(/,\s*(?=[\w-]+=)/).reduce((all, pair) => pairs(pair.trim(), all), earlier);

function count(value: string): number {
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(value);
}

const issueNumbers = (value: string, earlier: number[] = []) => [
  ...earlier,
  ...value.split(",").map((number) => count(number.trim().replace(/^#/, ""))),
];

const upTo = (most: number) => (value: string) => {
  if (!/^\d+$/.test(value) || Number(value) > most) throw new InvalidArgumentError(`It must be from 0 to ${most}.`);
  return Number(value);
};

/** If the first argument is a point, the thread was omitted, so the arguments are shifted. */
const withThreadFirst = (given: (string | undefined)[]) =>
  /^(step|milestone):/i.test(given[0] ?? "") ? [undefined, ...given] : given;

const program = new Command("longhaul")
  .description("Drives a goal to a checked result, across crashes and within a budget.")
  .version(JSON.parse(readFileSync(packageFile("package.json"), "utf8")).version)
  .showHelpAfterError("See: longhaul --help")
  .exitOverride()
  .addHelpText(
    "after",
    `
Start with:  longhaul demo
Then:        longhaul run --goal "fix the failing tests" --check "npm test"

The model comes from --model, the job file or LONGHAUL_MODEL, and its key from the provider's usual variable.
A THREAD is a name, an id, or the start of an id. Where it may be left out, it is this folder's latest.
A POINT is step:N, milestone:ID or a checkpoint id.
Exit codes: 0 complete, 1 failed, 2 bad usage, 3 needs a person, 4 halted by a budget,
5 blocked, 6 cancelled, 7 running elsewhere, 8 sleeping, 130 paused.`,
  );

const command = (usage: string, description: string) =>
  program.command(usage).description(description).option("--json", "print the result as JSON");

const choosingModel = (usage: string, description: string) =>
  command(usage, description)
    .option("--model <name>", "use this model as the default, such as claude-sonnet-5-5 or ollama:qwen3")
    .option("--price <rates>", "per million tokens, such as input=3,cached=0.3,cache_write=3.75,output=15", pairList)
    .option("-y, --yes", "approve plans and milestones without asking (never actions)");

const drivingCommand = (usage: string, description: string) =>
  choosingModel(usage, description)
    .option("--detach", "leave it to a worker, and start one if none is alive")
    .option("--no-wait", "exit 8 when the thread goes to sleep, instead of waiting");

command("demo", "watch a whole job, with no key and no set-up")
  .option("--live", "use the configured model instead of the scripted one")
  .option("--no-sandbox", "with --live: run commands without a sandbox")
  .action(async (options) => (await import("./commands/demo.js")).demo(options));

command("init [file]", "write a commented job file (default: longhaul.yaml)")
  .option(
    "--template <name>",
    "write an example into a folder instead: migrate, test-runner, shrink, review, novel or invoices",
  )
  .action(async (file, options) => (await import("./commands/init.js")).init(file, options));

/** Adds the flags that define a job, apart from its goal. */
const describingJob = (base: Command) =>
  base
    .option("--check <command>", "must pass for the job to be complete (repeatable)", repeated)
    .option("--repeat <n>", "each --check must pass this many times running")
    .option("--protect <glob>", "files that the model may not change (repeatable)", repeated)
    .option("--freeze <glob>", "as --protect, but new files may be added (repeatable)", repeated)
    .option("--hide <glob>", "protected files that only your checks see (repeatable)", repeated)
    .option(
      "--trust <glob>",
      "runner configuration or installed packages that the work may change (repeatable)",
      repeated,
    )
    .option("--reveal <glob>", "files whose secrets the model may see, such as .env.test (repeatable)", repeated)
    .option("--review", "have the judge's model read the whole diff before the job is complete")
    .option("--agent <name>", "have this agent do the work: claude, codex, gemini or opencode")
    .option("--agent-login", "let the agent use its own login, and not an API key; its cost is then not counted")
    .option(
      "--race <n|models>",
      "make this many attempts at once, or one with each of these models or agents, as in claude,codex",
    )
    .option("--escalate <model>", "give this model a turn when the attempts are spent (repeatable)", repeated)
    .option("--minimize <command>", "make the number that it prints smaller, while each --check keeps passing")
    .option("--maximize <command>", "the same, to make it larger")
    .option("--target <number>", "end once the number is this good")
    .option("--branch", "deliver a branch, and leave the folder alone")
    .option("--in-place", "work in the folder itself, and not aside")
    .option("--notify <url>", "post a message there at each stop: Slack, Discord, ntfy or your own; or '$VARIABLE'")
    .option("--setup <command>", "run this once before the work, with the network on")
    .option("--var <KEY=VALUE>", "fill {KEY} in the job (repeatable)", pairs)
    .option("--budget <KEY=VALUE>", "set a budget, such as cost=5 or time=2h (repeatable)", pairs)
    .option("--no-sandbox", "run commands without a sandbox, where they can reach all that you can")
    .option("--network", "let commands use the network")
    .option(
      "--allow-host <host>",
      "let commands and `fetch` reach this HOST, HOST:PORT or *.DOMAIN, or the socket unix:PATH (repeatable)",
      repeated,
    )
    .option("--allow-path <path>", "let commands read this file or folder (repeatable)", repeated);

const startingCommand = (usage: string, description: string) =>
  describingJob(drivingCommand(usage, description))
    .option("--name <name>", "name the thread; running it again continues it")
    .option("--dry-run", "list actions outside the workspace instead of making them");

describingJob(
  command("doctor [job]", "try the database, the sandbox, the model, and the job's setup and checks").option(
    "--model <name>",
    "try this model as the default",
  ),
).action(async (file, options) => (await import("./commands/doctor.js")).doctor(file, options));

const watching = (base: Command) =>
  base
    .option("--watch", "stay, and follow up comments, failing CI and the base until it is merged or closed")
    .option("--every <time>", "how often to look at GitHub (default: 1m)");

watching(startingCommand("run [job]", "run a job file, or a goal in the current folder"))
  .option("--issue <number>", "resolve this issue on GitHub (repeatable)", issueNumbers)
  .option("--issues <query>", 'resolve the open issues that this search finds, such as "label:longhaul"')
  .option("--pr", "push the finished work, and open a pull request")
  .option("--goal <text>", "what to achieve, in place of a job file")
  .option("--goal-file <file>", "read the goal from this file, or with - from standard input")
  .option("--again", "start anew, although an unfinished thread has this job and folder")
  .action(async (file, options) => (await runCommands()).run(file, options));

describingJob(
  choosingModel("amend <thread> [job]", "change a stopped thread's job: to this file, or by flags that add to it"),
)
  .option("--goal <text>", "the new goal")
  .option("--goal-file <file>", "read it from this file, or with - from standard input")
  .option("--dry-run", "only show the difference")
  .action(async (thread, file, options) => (await import("./commands/amend.js")).amend(thread, file, options));

command("job [thread]", "print the job in force as a job file").action(async (thread, options) =>
  (await import("./commands/amend.js")).job(thread, options),
);

startingCommand(
  "continue <thread> <goal...>",
  "follow up a finished thread with a further goal, in a new thread",
).action(async (thread, words, options) => (await runCommands()).followUp(thread, words.join(" "), options));

command("commit <thread>", "make a thread's work a branch, with a commit for each milestone")
  .option("--branch <name>", "the branch's name")
  .action(async (thread, options) => (await reviewCommands()).commit(thread, options));

watching(command("pr <thread>", "push a thread's work to origin, and open or update its pull request"))
  .option("--draft", "open it as a draft, as unfinished work always is")
  .action(async (thread, options) => (await import("./commands/tasks.js")).pr(thread, options));

command("apply <thread>", "land a stopped thread's verified work in your folder now")
  .option("--unverified", "land all of its work, also what has not passed its checks")
  .action(async (thread, options) => (await travelCommands()).apply(thread, options));

drivingCommand("resume <thread>", "go on with a stopped thread")
  .option("--budget <KEY=VALUE>", "set a new total, such as steps=2000 (repeatable)", pairs)
  .action(async (thread, options) => (await import("./commands/resume.js")).resume(thread, options));

command("approve <thread> [id]", "approve a plan, a milestone or actions (a1,a2), or let a stuck thread try again")
  .option("--all", "approve the whole batch that the id belongs to")
  .option("--except <ids>", "approve the batch but reject these, separated by commas", repeated)
  .option("--edit <file>", "approve with the arguments or the plan in this YAML or JSON file")
  .action(async (thread, id, options) => (await decideCommands()).approve(thread, id, options));

command("reject <thread> [id]", "refuse an action, or send a plan or a milestone back")
  .requiredOption("-m, --message <why>", "what the model should do differently")
  .action(async (thread, id, options) => (await decideCommands()).reject(thread, id, options));

command("answer <thread> <text...>", "answer a question, or give a stuck thread a hint")
  .option("--to <id>", "the question, if several items are asking")
  .action(async (thread, words, options) =>
    (await decideCommands()).decide(thread, { id: options.to, decision: "answer", text: words.join(" ") }, options),
  );

command("resolve <thread> [id]", "say whether an action that is in doubt happened")
  .option("--happened", "it did")
  .option("--not-happened", "it did not, so it is tried again")
  .action(async (thread, id, options) => (await decideCommands()).resolve(thread, id, options));

command("steer <thread> <text...>", "give a thread a note that every later prompt repeats").action(
  async (thread, words, options) => (await decideCommands()).steer(thread, words.join(" "), options),
);

command("pause <thread>", "stop a thread after its current call").action(async (thread, options) =>
  (await decideCommands()).pause(thread, options),
);

command("cancel <thread>", "end a thread for good")
  .option("--undo", "also undo its reversible actions, newest first")
  .action(async (thread, options) => (await decideCommands()).cancel(thread, options));

command("ls", "list threads, newest first")
  .option("-n, --limit <count>", "how many", count, 50)
  .action(async (options) => (await inspectCommands()).ls(options));

command("status [thread]", "show where a thread stands")
  .option("--watch", "keep showing it until it stops running")
  .action(async (thread, options) => (await inspectCommands()).status(thread, options));

command("logs [thread]", "show what a thread has done")
  .option("-f, --follow", "keep printing, also through pauses, until it ends or stops for you")
  .option("--grep <text>", "only the lines that hold this text, letter for letter")
  .action(async (thread, options) => (await inspectCommands()).logs(thread, options));

command("report [thread] [file]", "print a thread's report in Markdown, or write it to a file")
  .option("--html", "as one web page, with its charts")
  .addOption(new Option("--pr", "as the text of its pull request").conflicts("html"))
  .action(async (thread, file, options) => (await inspectCommands()).report(thread, file, options));

command("verify [thread]", "run a thread's final checks again")
  .option("--no-sandbox", "run them without a sandbox")
  .action(async (thread, options) => (await travelCommands()).verify(thread, options));

command("history [thread]", "list a thread's checkpoints, newest first")
  .option("-n, --limit <count>", "how many", count, 50)
  .option("--before <point>", "start below this point")
  .option("--file <path>", "list the steps that changed this file instead")
  .action(async (thread, options) =>
    options.file === undefined
      ? (await reviewCommands()).history(thread, options)
      : (await reviewCommands()).fileHistory(thread, options.file, options),
  );

command("show [thread] [point]", "print the state at a point, and the prompt that led to it").action(
  async (first, second, options) => {
    const [thread, point] = withThreadFirst([first, second]);
    if (point === undefined) throw new UsageError("Give a point: step:N, milestone:ID or a checkpoint id.");
    await (await travelCommands()).show(thread, point, options);
  },
);

command("diff [thread] [point] [point]", "print the whole job's changes, or those from a point to another or to now")
  .option("--stat", "only how many lines changed in each file")
  .action(async (thread, from, to, options) =>
    (await reviewCommands()).diff(withThreadFirst([thread, from, to]), options),
  );

command("rewind <thread> <point>", "take plan, conversation and files back to a point").action(
  async (thread, point, options) => (await travelCommands()).rewind(thread, point, options),
);

command("fork <thread> <point>", "branch into a new thread with a folder of its own")
  .option("--name <name>", "name the new thread")
  .action(async (thread, point, options) => (await travelCommands()).fork(thread, point, options));

command("rm <thread>", "delete a thread, its private folder and its backups; its forks and its ledgers stay").action(
  async (thread, options) => (await upkeepCommands()).rm(thread, options),
);

command("prune [thread]", "thin out old checkpoints, snapshots, backups and stream logs (default: of every thread)")
  .option("--keep <count>", "how many of the newest checkpoints stay, beside the milestones and forks", count, 20)
  .action(async (thread, options) => (await upkeepCommands()).prune(thread, options));

command("memories [project]", "list remembered facts, of one project or folder or of all")
  .option("-n, --limit <count>", "how many", count, 200)
  .action(async (project, options) => (await upkeepCommands()).memories(project, options));

command("forget <id>", "delete a remembered fact").action(async (id, options) =>
  (await upkeepCommands()).forget(id, options),
);

command("eval <suite>", "measure jobs over many trials, with or without faults")
  .addOption(
    new Option("--against <peer>", "also run each job in a plain loop that reruns its checks").choices(["loop"]),
  )
  .action(async (file, options) => (await import("./commands/eval.js")).evalCommand(file, options));

const WORKERS = ["--workers <count>", "how many threads to work on at once"] as const;

command("serve", "serve the web page and the LangGraph API, and work on their threads")
  .option("--host <address>", "any but a loopback address needs LONGHAUL_API_TOKEN", "127.0.0.1")
  .option("--port <number>", "0 takes a free one", upTo(65_535), 2024)
  .option(...WORKERS, upTo(1000), 10)
  .option("--allow-workspace <folder>", "let jobs work in or under this folder (repeatable)", repeated)
  .option("--allow-env <name>", "let jobs name this variable (repeatable)", repeated)
  .option("--allow-url <url>", "let jobs use this model, MCP or notify address (repeatable)", repeated)
  .option("--allow-command <line>", "let jobs run this MCP or notify command (repeatable)", repeated)
  .option("--allow-network", "let jobs have `setup`, and give commands the network")
  .option("--allow-unsandboxed", "let jobs turn the sandbox off")
  .option("--allow-origin <origin>", "let this web page call the API (repeatable)", repeated)
  .action(async (options) => (await import("./commands/serve.js")).serve(options));

program
  .command("worker")
  .description("work on the database's queued, decided, woken and orphaned threads")
  .option(...WORKERS, count, 10)
  .option("--until-idle", "exit when there is nothing left to do")
  .option("--check", "only exit 0 if a worker is alive on this machine, and 1 if not")
  .action(async (options) => (await import("./commands/worker.js")).worker(options));

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const expected = [UsageError, BusyError, DatabaseError, ForgeError, Stop].some((kind) => error instanceof kind);
  say(!expected && error instanceof Error ? String(error.stack) : messageOf(error));
  if (error instanceof UsageError && error.onCommandLine) say(`Try: ${error.onCommandLine}`);
  if (error instanceof UsageError) return BAD_USAGE;
  if (error instanceof BusyError) return EXIT_CODES.running;
  return error instanceof DatabaseError || error instanceof ForgeError ? EXIT_CODES.blocked : EXIT_CODES.failed;
}

// A reader that has gone away, as in `longhaul run job.yaml 2>&1 | head`, is no reason to crash a job.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// A command that writes to no terminal, as under `nohup`, must survive the closing of its terminal. Node resets the
// ignored SIGHUP that `nohup` sets up, so the signal is ignored again here.
if (!process.stdout.isTTY && !process.stderr.isTTY) process.on("SIGHUP", () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
