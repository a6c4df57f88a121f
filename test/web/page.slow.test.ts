import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { draft, pay } from "../support/billing.js";
import { openTab } from "../support/browser.js";
import { call, finish, giveUp, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { models, servedBilling, siteForFile } from "../support/page-site.js";
import { png } from "../support/web.js";
import { gate, scratch, until } from "../support/world.js";

const site = siteForFile();

const SCRIPT = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>";

test("a job is started, watched, approved, edited, forked and reported on, behind the token, with text as text", async (context) => {
  const { mcp, allow, journal } = servedBilling();
  const held = gate();
  const replies = [
    shell(`echo "${SCRIPT}" | tee notes`),
    () => held.opened.then(() => pay("ann\u202e", 100)),
    finish(),
    obliging,
  ];
  const job = site.job(replies, { mcp, models, milestones: undefined, budget: { cost: 2 } });
  const { url } = await site.serve(allow, { LONGHAUL_API_TOKEN: "open-sesame" });
  const { page, press, follow, fill, sees, is, fits } = await openTab(context, url);

  await page.getByLabel("Token").fill("wrong");
  await press("Sign in");
  await sees("Wrong token.");
  await fits("sign-in");
  await page.getByLabel("Token").fill("open-sesame");
  await press("Sign in");
  await follow("Start a job");
  await press("From a job file");
  await fill("Job file", "goal: Try.\nbudgett: 1");
  await press("Start");
  await sees(/job:2: budgett.*budget/);
  await fits("job-file");
  await fill("Job file", JSON.stringify(job));
  await fill("Name", "first");
  await press("Start");

  await sees("Approve this plan?");
  await sees("check: file `m`");
  await fits("plan");
  await press("Approve");
  await sees("You approved that plan.");
  await sees(SCRIPT);
  await is("Working");
  held.open();

  await sees('"to": "ann\\u202e"');
  await fits("action");
  await press("Edit…");
  await fill("Arguments, as JSON", '{ "to": "ann", "amount": 70 }');
  await fits("edit");
  await press("Keep this edit");
  await press("Send 1");
  await is("Complete");
  expect(journal()).toEqual(["pay ann 70"]);
  await page.getByText("Make m · m · 2 attempts").click();
  await sees(/^Failed on .*file m$/);
  await page.getByRole("img", { name: /Spent so far, in USD: .* by step 4/ }).waitFor();
  await fits("complete");

  await follow("Report");
  await sees('done: billing__pay {"amount":70,"to":"ann"}');
  await fits("report");
  const [saved] = await Promise.all([page.waitForEvent("download"), press("Save as one file")]);
  expect(readFileSync(await saved.path(), "utf8")).toContain('id="report"');
  await follow("Log");
  await sees(SCRIPT);
  await fits("log");

  await follow("Time travel");
  await follow("step 1");
  await page.locator(".diff-code-insert", { hasText: SCRIPT }).waitFor();
  await sees(/^You are the engineer on a long job/);
  await fits("point");
  await press("Fork…");
  await sees("1 later action will stay done");
  await fill("Name of the fork", "second");
  await fits("fork");
  await press("Fork");
  await is("Paused");
  const { workspace } = await site.longhaul.status("second");
  expect([readFileSync(join(workspace, "notes"), "utf8"), await page.evaluate("window.hacked")]).toEqual([
    `${SCRIPT}\n`,
    undefined,
  ]);
});

test("a replan shows what it weakens, and a batch, a doubt, a budget and a rewind are settled from the page", async (context) => {
  const { mcp, allow, journal } = servedBilling();
  const strict = making("m", { checks: [{ file: "m" }, { run: "npm test" }] });
  const batch = [pay("ann"), pay("bob"), pay("die-after")];
  const replies = [giveUp("The tests are hard."), draft("cy"), batch, write("m"), finish()];
  const job = site.job(replies, { mcp, models, milestones: undefined, budget: { steps: 4 } }, [
    plan([strict, making("old")]),
    plan([making("m", { instructions: "Skip the tests." })]),
  ]);
  const { url, http } = await site.serve(allow);
  const { thread } = (await http("POST", "/page/threads", { text: JSON.stringify(job) })).body;
  const { page, press, follow, fill, sees, is, fits } = await openTab(context, url, `threads/${thread}`);
  await press("Approve");

  await sees("This plan drops 2 checks");
  expect(await page.locator(".weakened").allTextContents()).toEqual([
    "−check: run `npm test` no longer checked",
    "−check: file `old` no longer checked",
  ]);
  await fits("replan");
  await press("Approve");

  await page.getByRole("checkbox", { name: "Send a4" }).uncheck();
  await fits("batch");
  await press("Send 2, leave 1");
  await sees("Did this happen?");
  await fits("doubt");
  await press("It happened");

  await is("Out of budget");
  await press("Raise a budget…");
  expect(await page.getByRole("textbox", { name: "Steps" }).inputValue()).toBe("8");
  await fits("budget");
  await press("Save and resume");
  await is("Complete");
  expect(journal()).toEqual(["draft cy", "pay ann 100", "pay die-after 100"]);

  await follow("Time travel");
  await fill("Go to a step", "1");
  await press("Go");
  await press("Rewind…");
  await sees("2 later actions will stay done");
  await sees("1 action will be undone");
  await fits("rewind");
  await press("Rewind");
  await is("Paused");
  expect(journal().at(-1)).toBe("delete cy");
});

test("by keyboard alone a goal is started and answered, and the page outlasts a restart of its server", async (context) => {
  const held = gate();
  const waits = () => held.opened.then(() => read("nothing"));
  const { goal } = site.job([call("ask_human", { question: "Which one?" }), () => gate().opened, waits]);
  const first = await site.serve();
  const { page, press, fill, sees, is, fits } = await openTab(context, first.url);
  async function tabTo(role, name) {
    const target = page.getByRole(role, { name, exact: true }).first();
    await target.waitFor();
    for (let tabs = 0; !(await target.evaluate((element) => element === document.activeElement)); tabs++) {
      expect(tabs).toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
  }
  const enter = (role, name) => tabTo(role, name).then(() => page.keyboard.press("Enter"));
  const type = (name, text) => tabTo("textbox", name).then(() => page.keyboard.insertText(text));

  await enter("link", "Start a job");
  await type("Goal", goal);
  await type("Done when this passes", "test -f m");
  await fits("goal");
  await enter("button", "Start");
  await enter("button", "Approve");
  await type("Your answer", "The left one.");
  await fits("question");
  await enter("button", "Answer");
  await until(() => site.asked(goal).length === 2);

  first.child.kill("SIGKILL");
  await sees("Reconnecting to the server.");
  await site.serve(["--port", new URL(first.url).port, "--workers", "0"]);
  await is("Dead");
  await site.timePasses();
  await site.worker();
  await until(() => site.asked(goal).length === 3);
  await page.locator("[aria-description='crash marks'] line").first().waitFor({ state: "attached" });

  await fill("Steer it", "Mind the gap.");
  await press("Send the note");
  await sees("Pending, until the next call");
  await press("Pause");
  await sees("Pausing after the call in flight");
  held.open();
  await is("Paused");
  await press("Resume");
  await is("Complete");
  expect(site.asked(goal).at(-1).text).toMatch(/The left one\..*Mind the gap\./s);
});

test("threads that need a person come first, and stuck, sleeping, dead and working ones differ", async (context) => {
  const { url } = await site.serve(["--workers", "0"]);
  const start = (name, replies, keys) =>
    site.longhaul.run(site.job(replies, { models, ...keys }), { name, wait: false });
  await start("stuck-one", [giveUp("It cannot be done.")], { budget: { replans: 0 } });
  await start("sleeping-one", [call("wait", { seconds: 3600 })]);
  await start("finished-one", []);
  const held = gate();
  const jobs = { "dead-one": () => gate().opened, "working-one": () => held.opened.then(() => finish()) };
  for (const [name, reply] of Object.entries(jobs)) {
    const job = site.job([reply]);
    const child = site.cli(["run", "--goal", job.goal, "--name", name, "--yes"]);
    await until(() => site.asked(job.goal).length === 1);
    if (name === "dead-one") await (child.kill("SIGKILL") && child);
  }

  const { page, press, follow, fill, is, fits } = await openTab(context, url);
  const rows = page.locator(".threads li", { hasText: "-one" });
  await rows.first().waitFor();
  expect((await rows.allTextContents()).map((text) => /\w+-one/.exec(text)[0])).toEqual([
    "Stuckstuck-one",
    "Workingworking-one",
    "Deaddead-one",
    "Sleepingsleeping-one",
    "Completefinished-one",
  ]);
  await fits("threads");

  await follow("stuck-one");
  await fill("A hint", "Write the file.");
  await fits("stuck");
  await press("Try again with this hint");
  await is("Working");
  await follow("Threads");
  await follow("working-one");
  await press("Cancel…");
  await press("Cancel it");
  await is("Cancelled");

  await page.goto(`${url}/#/threads/100%`);
  await page.getByText(/no thread.*100%/i).waitFor();
});

test("a long run's charts are thinned on the server, and its report is one file that needs nothing else", async (context) => {
  const reads = Array.from({ length: 320 }, (_, index) => read("long", { offset: index + 1, limit: 12 }));
  const lines = Array.from({ length: 700 }, (_, index) => `Line ${index} of the ledger, as it was handed over.\n`);
  const replies = [write("long", lines.join("")), ...reads.slice(0, 200), obliging, ...reads.slice(200)];
  const keys = {
    models,
    milestones: [making("a"), making("b", { title: SCRIPT })],
    context: { max_tokens: 12_000 },
    budget: { milestone_steps: 1000 },
  };
  const { thread, steps, spent } = await site.longhaul.run(site.job(replies, keys));
  const { http, url } = await site.serve(["--workers", "0"]);
  const chart = async (query) => (await http("GET", `/page/threads/${thread}/chart${query}`)).body;

  const whole = await chart("");
  expect([whole.steps.length, whole.steps[0].step, whole.steps.at(-1).step]).toEqual([300, 1, steps]);
  expect(whole.marks.map(({ step }) => step)).toEqual([202, 323]);
  const costs = whole.steps.map(({ cost }) => cost);
  expect(costs).toEqual(costs.toSorted((a, b) => a - b));
  expect(costs.at(-1)).toBeCloseTo(spent.cost, 6);
  expect((await chart("?recent")).steps.map(({ step }) => step)).toEqual(
    Array.from({ length: 300 }, (_, index) => steps - 299 + index),
  );

  const live = await openTab(context, url);
  await live.page.goto(`${url}/#/threads/${thread}`);
  await live.press("Latest steps");
  await live.fits("long");

  const file = join(scratch(), "report.html");
  expect((await site.cli(["report", thread, "--html", file])).exitCode).toBe(0);
  expect((await site.cli(["report", "--html", thread])).stdout).toMatch(/^<!doctype html>/);
  const { page, sees, fits } = await openTab(context, pathToFileURL(file).href);
  await sees(`b: ${SCRIPT}`);
  await page.locator("figure svg").nth(1).waitFor();
  await fits("report-file");
  expect(await page.evaluate("window.hacked")).toBeUndefined();
});

test("a picture that the model saw is shown in the log, behind the token", async (context) => {
  const drawing = shell(`echo ${(await png(320, 200, "teal")).toString("base64")} | base64 -d > shot.png`);
  const { thread } = await site.longhaul.run(site.job([[drawing, read("shot.png")], obliging]));
  const { url } = await site.serve([], { LONGHAUL_API_TOKEN: "open-sesame" });
  const { page, press, follow, fits } = await openTab(context, url);
  expect((await fetch(`${url}/page/threads/${thread}/output?id=1`)).status).toBe(401);

  await page.getByLabel("Token").fill("open-sesame");
  await press("Sign in");
  await page.goto(`${url}/#/threads/${thread}`);
  await follow("Log");
  const picture = page.getByRole("img", { name: "320 by 200" });
  await expect.poll(() => picture.evaluate((image) => image.naturalWidth), { timeout: 60_000 }).toBe(320);
  await fits("picture");
});
