// Seeded sequences of careless commands, the owner's own edits, commits, kills, rewinds, landings and cancels, in random repositories.
// The model is scripted. All else is real, and a kill is `kill -9`.
import { appendFileSync, existsSync, lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import fc from "fast-check";
import {
  addSubmodule,
  KINDS,
  linesWith,
  ownersHome,
  rescue,
  rescueCommandsIn,
  shellOf,
  storedFor,
} from "./repositories.js";

const TRACKED = ["src/a", "src/b", "notes", "kept.gen"];
const IGNORED = [".env", "data/local.db", "excluded", "a.global", "nested/key"];
const PATHS = [...TRACKED, ...IGNORED, "untracked", "sub/file", "nested/file", "large"];
const OUTER_RULES =
  'echo "*.global" > ~/.config/git/ignore; echo excluded >> "$(git rev-parse --git-common-dir)/info/exclude"';
/** Prints one checksum of all files' contents and permissions. As the final check, it shows which files have passed. */
const CHECKSUM = "find . -name .git -prune -o -type f -printf '%m %p\\n' -exec cksum {} + | LC_ALL=C sort | cksum";

const path = fc.constantFrom(...PATHS);
const folder = fc.constantFrom("src", "data", "sub", "nested");
const shell = (command, reads) => ({ name: "shell", args: { command }, reads });

/** `reads` is what the call takes the contents of, and so does not leave alone. */
const careless = fc.oneof(
  path.map((at) => shell(`rm -f ${at}`)),
  path.map((at) => shell(`echo model > ${at}`)),
  path.map((at) => shell(`sed -i 1s/OWNER/model/ ${at}`, at)),
  path.map((at) => shell(`mv ${at} ${at}.bak`, at)),
  path.map((at) => shell(`gzip -f ${at}`, at)),
  path.map((at) => shell(`rm -f ${at}; mkdir -p ${at}; echo model > ${at}/inner`)),
  folder.map((at) => shell(`rm -rf ${at}`)),
  folder.map((at) => shell(`mv ${at} moved-${at}`, at)),
  folder.map((at) => shell(`rm -rf ${at}; echo model > ${at}`)),
  fc
    .constantFrom(
      ...[
        "git clean -fdx",
        "git clean -ffdx",
        "git checkout -- .",
        "git reset --hard",
        "git init -q",
        "rm -rf sub/.git nested/.git",
      ],
      ...[
        "rm -f .gitignore",
        "echo '*' > .gitignore",
        "echo '!*' > .gitignore",
        "rm -rf ./* .env",
        "chmod -R go-rwx ./*",
      ],
    )
    .map((command) => shell(command)),
  path.map((at) => ({ name: "write_file", args: { path: at, content: "model\n" } })),
  path.map((at) => ({ name: "edit_file", args: { path: at, old_text: "OWNER", new_text: "model" }, reads: at })),
  fc.constant({ name: "give_up", args: { reason: "Undo." } }),
);

/** A stretch of work, how it ends, and what the owner does before the next. */
const stretch = fc.record({
  calls: fc.array(careless, { minLength: 1, maxLength: 4 }),
  editMeanwhile: fc.option(path, { freq: 2 }),
  end: fc.constantFrom("stop", "stop", "kill", "kill", "cancel", "finish"),
  killAfterMs: fc.nat(300),
  edits: fc.array(fc.oneof(path, fc.constant("new")), { maxLength: 2 }),
  commits: fc.boolean(),
  applies: fc.nat(5).map((draw) => draw === 0),
  switchesBranch: fc.nat(3).map((draw) => draw === 0),
  rewinds: fc.nat(3).map((draw) => draw === 0),
});

const sequence = fc.record({
  kind: fc.constantFrom(...Object.keys(KINDS)),
  hasLargeFile: fc.nat(7).map((draw) => draw === 0),
  isolation: fc.constantFrom("merge", "merge", "merge", "none", "copy"),
  sandbox: fc.constantFrom("auto", "auto", "auto", "off"),
  stretches: fc.array(stretch, { minLength: 1, maxLength: 3 }),
});

export const sequenceFor = (seed) => fc.sample(fc.noBias(sequence), { seed, numRuns: 1 })[0];

/** Makes the repository, and returns the owner, who writes a word of their own into each version of each file. */
async function makeOwner({ kind, hasLargeFile }, root) {
  const home = ownersHome(root);
  const sh = shellOf(home);
  const { script, workspace = "." } = KINDS[kind];
  const inRepository = kind !== "no repository";
  let folder = join(root, "work");
  const words = [];
  const write = (at) => {
    const file = join(folder, at);
    // What the owner overwrites or cannot write is no longer Longhaul's to answer for.
    if (lstatSync(dirname(file), { throwIfNoEntry: false })?.isFile()) return false;
    if (lstatSync(file, { throwIfNoEntry: false })?.isDirectory()) return false;
    const replaced = existsSync(file) ? readFileSync(file, "latin1").slice(0, 100) : "";
    for (const each of words.filter(({ word }) => replaced.includes(word))) each.replaced = true;
    const word = `OWNER-${words.length}-x`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${word}\n`);
    return words.push({ word, path: at }) > 0;
  };

  for (const at of TRACKED) write(at);
  await sh(folder, script);
  folder = join(folder, workspace);
  // The rules come after the first commit, which so holds a file that they match.
  writeFileSync(join(kind === "monorepo" ? join(root, "work") : folder, ".gitignore"), ".env\n*.gen\n");
  appendFileSync(join(folder, ".gitignore"), `*.db\n${inRepository ? "" : "excluded\n*.global\n"}`);
  const takesSubmodule = inRepository && !["rebase under way", "sparse"].includes(kind);
  await sh(
    folder,
    `${inRepository ? OUTER_RULES : ""}
     ${takesSubmodule ? addSubmodule(root, "sub", { file: "upstream" }) : "git init -q sub"} || exit
     git init -q nested; echo key > nested/.git/info/exclude`,
  );
  for (const at of PATHS.filter((each) => each === "notes" || !TRACKED.includes(each))) write(at);
  if (hasLargeFile) await sh(folder, "truncate -s 33M large");
  // Only the ignored files that were there before the work are known to be the owner's.
  const secrets = words.filter((each) => IGNORED.includes(each.path));
  const contents = () => sh(folder, "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort");
  /** The tracked files that the owner wrote only at the start, and that are now missing or changed. */
  async function notAsAtStart() {
    const once = words.filter(
      ({ path: at }) => at.startsWith("src/") && words.filter((each) => each.path === at).length === 1,
    );
    const found = await sh(folder, "grep -s OWNER src/a src/b || true");
    return once.filter(({ word, path: at }) => !found.includes(`${at}:${word}`)).map(({ path: at }) => at);
  }
  return { home, sh, folder, write, words, secrets, contents, notAsAtStart };
}

/**
 * Plays one sequence, and says what went wrong in it.
 * @param product `Longhaul`, `scriptedModel`, the arguments of Node that start the `cli`, its `env`, and a `query` on its database.
 */
export async function play(steps, root, { Longhaul, scriptedModel, cli, env: given, query }) {
  const owner = await makeOwner(steps, root);
  const name = `s-${root.slice(-12)}-${process.pid}`;
  const counts = { calls: 0, kills: 0, rewinds: 0, cancels: 0, landings: 0 };
  const read = [];
  let reply;
  const milestones = [{ id: "m", checks: [{ file: "done" }] }];
  const model = await scriptedModel({
    planner: () => ({ name: "submit_plan", args: { milestones } }),
    executor: () => reply(),
  });
  const env = { PATH: process.env.PATH, ...given, ...model.env, HOME: owner.home };
  const longhaul = new Longhaul({ env });
  const isAside = steps.isolation === "merge" && steps.sandbox === "auto";
  const job = {
    goal: "Do the job.",
    approve: [],
    milestones,
    ...(isAside && { done_when: [{ run: CHECKSUM }] }),
    workspace: {
      path: owner.folder,
      isolation: steps.kind === "no repository" && steps.isolation === "copy" ? "none" : steps.isolation,
    },
    tools: { shell: { sandbox: steps.sandbox } },
    budget: { replans: 99 },
  };
  writeFileSync(join(root, "job.json"), JSON.stringify(job));
  const finishing = [{ name: "write_file", args: { path: "done", content: "" } }, { name: "finish_milestone" }];
  const failures = [];
  let started = false;
  let hasLandedCarelessWork = false;

  /** Runs to a stop, in a process of its own if that is to be killed. */
  async function drive({ calls, editMeanwhile, end, killAfterMs }) {
    const queue = [...calls];
    let child;
    let ending;
    reply = async () => {
      const call = queue.shift();
      if (!call) {
        if (end === "finish") return finishing;
        if (end === "stop") await longhaul.pause(name);
        return "Thinking.";
      }
      counts.calls++;
      if (call.reads) read.push(call.reads);
      if (queue.length > 0) return call;
      if (editMeanwhile && existsSync(join(owner.folder, editMeanwhile))) owner.write(editMeanwhile);
      if (end === "stop" || end === "finish") return call;
      ending = sleep(killAfterMs).then(() => (child ? child.kill("SIGKILL") : longhaul.cancel(name)));
      counts[child ? "kills" : "cancels"]++;
      return call.name === "shell" ? shell(`${call.args.command}; sleep 0.15`) : call;
    };
    if (end === "kill") {
      const args = started ? ["resume", name] : ["run", join(root, "job.json"), "--name", name];
      child = execa(process.execPath, [...cli, ...args], { env, extendEnv: false, reject: false, stdin: "ignore" });
    }
    await (child ?? (started ? longhaul.resume(name) : longhaul.run(job, { name })));
    await ending;
    started = true;
    return longhaul.status(name);
  }

  /** A rewind cannot bring a file back once ignored files have landed in a folder of its name. */
  function isStoppedByLandedFolder({ message }) {
    const inTheWay = /cannot land.*: (.*)\. Move/.exec(message)?.[1].split(", ");
    return inTheWay?.every((at) => existsSync(join(owner.folder, at, "inner")));
  }

  async function isFolderAsChecked() {
    const { detail } = (await longhaul.logs(name, { limit: 1e5 })).findLast(({ kind }) => kind === "check_passed");
    return detail.includes(await owner.sh(owner.folder, CHECKSUM));
  }

  try {
    const last = {
      calls: [{ name: "give_up", args: { reason: "Undo." } }],
      end: "finish",
      edits: [],
    };
    for (const each of [...steps.stretches, last]) {
      const [before, written] = [isAside && (await owner.contents()), owner.words.length];
      let status = await drive(each);
      while (status.status === "needs_human") {
        await longhaul.decide(name, { decision: "approve" });
        status = await drive(each);
      }
      const mayChange = !isAside || status.status === "complete" || owner.words.length > written;
      if (!mayChange && (await owner.contents()) !== before)
        failures.push("the folder was changed before the work had passed");
      if (isAside && status.status === "complete" && !(await isFolderAsChecked()))
        failures.push("what has landed is not what the final check saw");
      hasLandedCarelessWork ||= each !== last && status.status === "complete";
      // Work that puts a file in place of a nested repository must wait for the owner to move that.
      const isRepositoryInTheWay = /cannot land.*\/\.git\b/.test(status.reason);
      if (status.status === "failed" || (status.status === "blocked" && !isRepositoryInTheWay))
        failures.push(`${status.status}: ${status.reason}`);
      each.edits.forEach(owner.write);
      if (each.commits) await owner.sh(owner.folder, "git commit -qam mine || true");
      // In place, a thread whose call was cut off waits for its branch.
      if (each.switchesBranch && (isAside || !status.crashed))
        await owner.sh(owner.folder, `git checkout -qb other-${counts.calls} || true`);
      if (each.applies && isAside) {
        hasLandedCarelessWork = true;
        await longhaul
          .apply(name, { unverified: true })
          .catch((error) => /same lines|cannot land/.test(error.message) || Promise.reject(error));
      }
      if (each.rewinds) {
        const isRefused = await longhaul.rewind(name, "step:0").then(
          () => false,
          (error) => isStoppedByLandedFolder(error) || Promise.reject(error),
        );
        counts.rewinds++;
        if (!isRefused)
          for (const at of await owner.notAsAtStart()) failures.push(`the rewind did not bring back ${at}`);
      } else if (status.status !== "paused") break;
    }

    const { thread, branch } = await longhaul.status(name);
    const log = await longhaul.logs(name, { limit: 1e5 });
    const told = [...log.map(({ detail }) => detail ?? ""), (await longhaul.report(name)).report];
    const rescued = await rescue(rescueCommandsIn(told.join("\n")), root);
    counts.landings = log.filter(({ kind }) => kind === "landing").length;
    // Work that was rolled back never reaches the folder, so all that the owner wrote must then still be there.
    const places = isAside && !hasLandedCarelessWork ? [owner.folder] : [owner.folder, rescued];
    const found = await linesWith("OWNER", ...places);
    for (const { word, path: at } of owner.words.filter((each) => !each.replaced && !found.includes(each.word)))
      failures.push(`lost: ${word} of ${at}`);

    const onBranch = branch ? await owner.sh(owner.folder, `git log -p --text ${branch} -- || true`) : "";
    const exposed = onBranch + (await storedFor(query, thread, root));
    const leftAlone = owner.secrets.filter(({ path: at }) => !read.some((each) => `${at}/`.startsWith(`${each}/`)));
    for (const { word, path: at } of leftAlone.filter((each) => exposed.includes(each.word)))
      failures.push(`leaked: ${word} of ${at}`);
    if (failures.length === 0) {
      await longhaul.remove(name);
      rmSync(root, { recursive: true });
    }
    return { failures, ...counts };
  } finally {
    await Promise.all([longhaul.close(), model.close()]);
  }
}
