import { mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { signInFile } from "../../src/base/sign-ins.js";
import { parseJob } from "../../src/job/parse.js";
import { diagnoseSetup } from "../../src/threads/doctor/doctor.js";
import { call, finish, making, obliging, write } from "../support/calls.js";
import { connected } from "../support/mcp.js";
import { protectedServer } from "../support/mcp-oauth.js";
import { serving } from "../support/web.js";
import { database, world } from "../support/world.js";

const milestones = [making("m")];
const HOW_TO_SIGN_IN = expect.stringMatching(/^The MCP server s .*To sign in, run `longhaul doctor JOB`/);

/** The findings of `doctor` about MCP, at a terminal whose owner opens each address in `browser`. */
async function doctor(w, mcp, browser = (address) => fetch(address)) {
  const onNotice = (notice) => notice.startsWith("To sign in") && browser(new URL(notice.split("\n")[1]));
  // `doctor` gets a model of its own, so that its request takes no reply from the run's script.
  const env = { ...w.env, ...(await world()).model.env };
  const findings = [];
  for await (const finding of diagnoseSetup(parseJob(w.job({ mcp })), env, onNotice, true)) {
    if (finding.topic === "mcp") findings.push(finding);
  }
  return findings;
}

async function signedIn(script, options) {
  const server = await protectedServer(options);
  const w = await world(script);
  const mcp = { s: { url: server.url, tools: { whoami: {}, pay: {} } } };
  expect((await doctor(w, mcp)).at(-1).level).toBe("ok");
  return { ...server, w, mcp, file: signInFile(w.env, server.url) };
}

test.for(["stateless", "reject"])(
  "a run stops and says how to sign in, and goes on once the owner has (older protocols: %s)",
  async (legacy) => {
    const server = await protectedServer({ legacy });
    const w = await world({ executor: [call("s__whoami"), obliging] }, {}, { TEAM: "the-secret-team" });
    const mcp = { s: { url: server.url, headers: { "X-Team": "TEAM" } } };

    expect(await w.run({ milestones, mcp })).toMatchObject({ status: "blocked", reason: HOW_TO_SIGN_IN });
    expect(w.model.requests).toEqual([]);
    expect(server.issuerHeaders).toEqual([]);

    expect(await doctor(w, mcp)).toMatchObject([
      { level: "ok", text: "You are signed in to the MCP server s." },
      { level: "ok", text: "s__whoami (read), s__pay (irreversible)" },
    ]);
    expect((await w.resume()).status).toBe("complete");
    expect(JSON.stringify(server.issuerHeaders)).not.toContain("the-secret-team");
  },
);

test("tokens are in a file that only the owner can read, and in no prompt and no table", async () => {
  const expireThen = (next) => () => authority.expire() ?? next;
  const script = { executor: [call("s__whoami"), expireThen(call("s__whoami")), obliging] };
  const { w, mcp, file, authority } = await signedIn(script);
  expect((await w.run({ milestones, mcp })).status).toBe("complete");

  expect((await w.results()).slice(0, 2)).toEqual(Array(2).fill("You sent [secret sign-in]"));
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(statSync(dirname(file)).mode & 0o777).toBe(0o700);
  expect(readFileSync(file, "utf8")).toContain(authority.secrets.at(-1));

  const { query } = database();
  const tables = await query("select tablename from pg_tables where schemaname = 'longhaul'");
  const holds = async (words) => {
    const pattern = words.flatMap((word) => [word, Buffer.from(word).toString("hex")]).join("|");
    const found = [];
    for (const { tablename } of tables)
      found.push(...(await query(`select 1 from longhaul.${tablename} t where t::text ~ $1 limit 1`, [pattern])));
    return found.length > 0;
  };
  expect(await holds(["You sent"])).toBe(true);
  expect(await holds(authority.secrets)).toBe(false);
  expect(JSON.stringify(w.model.requests)).not.toMatch(new RegExp(authority.secrets.join("|")));
});

test("calls that find the token expired at the same time renew it once", async () => {
  const { w, mcp, authority } = await signedIn();
  const clients = [await connected(mcp.s, w.env), await connected(mcp.s, w.env)];
  authority.expire();

  const answers = await Promise.all([...clients, ...clients].map(({ use }) => use("whoami")));
  expect(answers.map(({ ok }) => ok)).toEqual(Array(4).fill(true));
  expect(authority.renewals).toBe(1);
});

test("an action is made once, through a failed renewal and a lock that a dead process left", async () => {
  const { w, mcp, authority, payments, file } = await signedIn();
  const { use } = await connected(mcp.s, w.env);
  authority.expire();
  authority.failingRenewals = 1;
  mkdirSync(`${file}.lock`);
  utimesSync(`${file}.lock`, 0, 0);

  expect(await use("pay")).toMatchObject({ ok: true, text: "Paid." });
  expect({ payments, renewals: authority.renewals }).toEqual({ payments: ["paid"], renewals: 2 });
});

test("an approved action that meets a revoked sign-in is not in doubt, and is made once after the next sign-in", async () => {
  const { w, mcp, authority, payments } = await signedIn({ executor: [call("s__pay"), obliging] });
  await w.run({ milestones, mcp });
  await w.decide("approve");
  // The run has connected by the time that it shows the action.
  const onActivity = (activity) => activity?.includes("s__pay") && authority.revoke();

  expect(await w.resume({ onActivity })).toMatchObject({
    status: "blocked",
    reason: HOW_TO_SIGN_IN,
    waiting: [{ kind: "stopped" }],
  });
  expect(payments).toEqual([]);
  await doctor(w, mcp);
  expect((await w.resume()).status).toBe("complete");
  expect(payments).toEqual(["paid"]);
  expect((await w.results())[0]).toBe("Paid.");
});

test("a check that meets a revoked sign-in stops the job, and costs no attempt", async () => {
  const { w, mcp, authority } = await signedIn({ executor: [write("m", "x"), () => authority.revoke() ?? finish()] });
  const checked = { ...making("m"), checks: [{ file: "m" }, { call: "s__whoami" }] };

  expect(await w.run({ milestones: [checked], mcp })).toMatchObject({ status: "blocked", reason: HOW_TO_SIGN_IN });
  await doctor(w, mcp);
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")).toHaveLength(2);
});

test("a tool that needs a wider scope stops the run, and the next sign-in asks for both scopes", async () => {
  const { w, mcp, payments } = await signedIn({}, { scopeToPay: "pay" });
  const { use } = await connected(mcp.s, w.env);
  await expect(use("pay")).rejects.toMatchObject({
    status: "blocked",
    message: expect.stringContaining("needs more permissions"),
  });

  const scopes = [];
  await doctor(w, mcp, (address) => scopes.push(address.searchParams.get("scope")) && fetch(address));
  expect(scopes).toEqual(["read pay"]);
  expect((await use("pay")).ok).toBe(true);
  expect(payments).toEqual(["paid"]);
});

test("a return with another state is turned away, and a refusal in the browser is reported", async () => {
  const { url } = await protectedServer();
  const statuses = [];
  const refusing = async ({ searchParams }) => {
    const back = searchParams.get("redirect_uri");
    statuses.push((await fetch(`${back}?code=stray&state=other`)).status);
    await fetch(`${back}?error=access_denied&state=${searchParams.get("state")}`);
  };
  expect(await doctor(await world(), { s: { url } }, refusing)).toMatchObject([
    { level: "blocked", text: expect.stringContaining("did not grant access") },
  ]);
  expect(statuses).toEqual([404]);
});

test("a sign-in is sent to no other address, and a damaged one counts as none", async () => {
  const { w, url, file } = await signedIn();
  await expect(connected({ url: `${url}?other` }, w.env)).rejects.toMatchObject({ message: HOW_TO_SIGN_IN });
  writeFileSync(file, readFileSync(file, "utf8").slice(0, 80));
  await expect(connected({ url }, w.env)).rejects.toMatchObject({ message: HOW_TO_SIGN_IN });
});

test("a server without OAuth, or one that refuses the job's own token, gets a message that names the variable", async () => {
  const { url } = await serving({ "/mcp": (response) => response.writeHead(401).end() });
  const w = await world({}, {}, { TOKEN: "a-wrong-token" });

  expect(await doctor(w, { s: { url: `${url}/mcp` } })).toMatchObject([
    { level: "blocked", text: expect.stringMatching(/^Signing in .* failed.*mcp.s.api_key_env/) },
  ]);
  expect(await doctor(w, { s: { url: `${url}/mcp`, api_key_env: "TOKEN" } })).toMatchObject([
    { level: "blocked", text: expect.stringContaining("refused the token in TOKEN (HTTP 401)") },
  ]);
});

test("the command `doctor` signs in only at a terminal", async () => {
  const { url } = await protectedServer();
  const w = await world({ executor: () => finish() });
  const [, file] = w.runArgs({ mcp: { s: { url } } });
  expect(await w.cli(["doctor", file])).toMatchObject({ exitCode: 5, stdout: expect.stringContaining("To sign in") });

  const asTerminal = ["--import", "data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true"];
  const command = w.cli(["doctor", file], { node: asTerminal });
  for await (const line of command.iterable({ from: "stderr" })) if (line.startsWith("http")) await fetch(line);
  expect((await command).stdout).toMatch(/ok +mcp +s__whoami \(read\)/);
});
