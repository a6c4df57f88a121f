// Whether a fact that one thread remembered is found from another in other words. The embedding model is real, and
// the chat model is scripted. The facts and their paraphrases are model-written.
//
//   PYTHON=… node bench/paraphrase.js      See embedder.py for what that Python needs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";

const PAIRS = Object.entries({
  "The staging database is wiped every Sunday night.": "when does test data get erased",
  "Invoices must be sent in euros, never in dollars.": "what currency for billing customers",
  "The integration suite is flaky when run in parallel.": "tests fail randomly with concurrency",
  "Maintainers want commit messages in the imperative mood.": "how to phrase git log entries",
  "Uploads above 10 MB are rejected by the proxy.": "maximum file size limit",
  "The heroine is afraid of deep water.": "main character's phobia",
  "Credentials are kept in the company vault, not in the repository.": "where are passwords stored",
  "The vendor allows sixty requests a minute.": "API rate limit",
  "Nothing may be deployed on Fridays.": "which weekday forbids releases",
  "Timestamps in the export are in Tokyo local time.": "timezone of dates",
  "The mobile app still supports Android 9.": "oldest phone OS version",
  "Thumbnails are generated lazily on first view.": "when do preview images get created",
  "Refunds over 500 need a manager's signature.": "who authorises giving money back",
  "The documentation uses British spelling.": "UK or US English in manuals",
  "The build runs out of memory below 8 GB.": "RAM needed to compile",
  "Deleted accounts are purged after thirty days.": "retention period for removed users",
  "The story is set in a fishing village in 1920.": "where and when does this novel take place",
  "Logs are shipped to an S3 bucket each hour.": "cloud storage for diagnostic output",
  "The brand colour is a dark teal.": "which shade for our logo",
  "Papers published before 2010 are out of scope.": "exclude old studies from review",
});

const embedder = spawn(process.env.PYTHON ?? "python3", [join(import.meta.dirname, "embedder.py")], {
  stdio: ["pipe", "pipe", "inherit"],
});
const embeddings = { model: "all-MiniLM-L6-v2", base_url: String((await once(embedder.stdout, "data"))[0]).trim() };
const home = join(mkdtempSync(join(tmpdir(), "longhaul-bench-")), "home");

/** Makes these calls in a new thread of the project, and returns their results. */
async function thread(calls, models) {
  const model = await scriptedModel({ executor: [calls, { name: "ask_human", args: { question: "Enough?" } }] });
  const longhaul = new Longhaul({ env: { ...process.env, ...model.env, LONGHAUL_HOME: home } });
  await longhaul.run({ goal: "Work.", project: home, models, milestones: [{ id: "m", checks: [{ file: "m" }] }] });
  await Promise.all([longhaul.close(), model.close()]);
  return model.requests[1].body.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
}

await thread(
  PAIRS.map(([fact]) => ({ name: "remember", args: { fact } })),
  { embeddings },
);
const rows = {};
for (const [way, models] of Object.entries({ "by words": {}, "by meaning": { embeddings } })) {
  const results = await thread(
    PAIRS.map(([, query]) => ({ name: "recall", args: { query } })),
    models,
  );
  const ranks = results.map((text, index) => text.split("\n").indexOf(`- ${PAIRS[index][0]}`));
  rows[way] = {
    facts: PAIRS.length,
    "shown first": ranks.filter((rank) => rank === 1).length,
    shown: ranks.filter((rank) => rank > 0).length,
  };
}
console.table(rows);
embedder.stdin.end();
