import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { pay } from "../support/billing.js";
import { openTab } from "../support/browser.js";
import { call, finish, giveUp, httpError, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { doing, each, itemOf } from "../support/items.js";
import { models, servedBilling, siteForFile, watchingOn } from "../support/page-site.js";
import { isFirstCall } from "../support/parallel.js";
import { CHECKS, SUMS } from "../support/sums.js";
import { gate, scratch, writeFiles } from "../support/world.js";

const site = siteForFile();
const watching = watchingOn(site);

test("a job is amended from its page, a bad amendment is refused at the field, and the finished job is followed up", async (context) => {
  const job = site.job([call("ask_human", { question: "Go on?" }), obliging], {}, [plan([making("extra")])]);
  const { thread, page, press, follow, fill, field, sees, is, saysAt, fits } = await watching(context, job);
  await is("Needs you");
  await follow(/^Job$/);
  const text = await field("Job file").inputValue();
  await fill("Job file", `${text}\nbudgett: 1`);
  await press("Amend the job");
  await saysAt("Job file", /budgett/);
  await fits("amend");
  await fill("Job file", `${text}\ndone_when: [{ file: extra }]`);
  await press("Amend the job");
  await sees("+ done_when: file `extra`");
  await fits("difference");
  await press("Amend it");
  await sees("Amended: done_when.");

  await follow("Now");
  await press("Resume");
  await is("Complete");
  expect((await site.longhaul.report(thread)).report).toMatch(/the page.*done_when/s);

  const next = site.job([], {}, [plan([making("more")])]);
  await press("Follow up…");
  await fill("Next goal", next.goal);
  await fill("Done when this passes", "test -f m -a -f more");
  await fits("follow-up");
  await page
    .getByRole("button", { name: "Start the follow-up" })
    .evaluate((button) => [button.click(), button.click()]);
  await sees(`Follows thread ${thread.slice(0, 8)}`);
  await press("Approve");
  await is("Complete");
  expect((await site.longhaul.list()).filter(({ goal }) => goal === next.goal)).toHaveLength(1);
});

test("the page amends the job in force, in the browser's time, leaves its goal alone, and refuses an old draft", async (context) => {
  const job = site.job([call("ask_human", { question: "Go on?" })], { models, budget: { cost: 5 } });
  job.goal += "\nDeadline: 15 March 2099";
  const { thread } = await site.longhaul.run(job, { budget: { cost: 500 } });
  const { url } = await site.serve([], { TZ: "UTC" });
  const { press, fill, field, sees, saysAt } = await openTab(context, url, `threads/${thread}/job`, {
    timezoneId: "Asia/Tokyo",
  });
  const inForce = async () => (await site.longhaul.job(thread)).job;
  const edit = async (from, to) => fill("Job file", (await field("Job file").inputValue()).replace(from, to));

  await edit("cost: 500", "cost: 5\n  deadline: 15.03.2099 09:00");
  await press("Amend the job");
  await press("Amend it");
  await sees("Amended: budget.cost, budget.deadline.");
  expect(await inForce()).toMatchObject({ goal: job.goal, budget: { cost: 5, deadline: "2099-03-15T00:00:00.000Z" } });

  await expect.poll(() => field("Job file").inputValue(), { timeout: 30_000 }).toContain("2099-03-15");
  await edit(/^#[^\n]*\n(.*)cost: 5/s, "$1cost: 6");
  await site.longhaul.amend(thread, { workspace: { protect: ["spec"] } });
  await press("Amend the job");
  await saysAt("Job file", "The job has changed since");
  expect(await inForce()).toMatchObject({ workspace: { protect: ["spec"] }, budget: { cost: 5 } });
});

test("a fork whose answer was lost is made once, and a rewind to a step before it leaves its parent alone", async (context) => {
  const job = site.job([write("one"), write("two"), obliging]);
  const parent = await site.longhaul.run(job);
  const { url } = await site.sharedServer();
  const { page, press, follow, sees } = await openTab(context, url, `threads/${parent.thread}/past/step:2`);
  await page.route("**/fork", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press("Fork…");
  await press("Fork");
  await sees("this may or may not have been done");
  await press("Fork");
  await sees("This is the fork.");
  const [fork, ...others] = (await site.longhaul.list()).filter(({ goal }) => goal === job.goal);
  expect(others).toMatchObject([{ thread: parent.thread }]);

  await follow("Time travel");
  await follow(/^step 1/);
  await press("Rewind…");
  await sees(`the files of thread ${fork.thread.slice(0, 8)} go back`);
  await press("Rewind");
  await sees("Rewound to step 1.");
  expect({ fork: readdirSync(fork.workspace), parent: readdirSync(parent.workspace) }).toEqual({
    fork: ["one"],
    parent: ["m", "one", "two"],
  });
});

test("the page says where the work is and applies it, and requests for access are refused and allowed", async (context) => {
  const folder = scratch();
  writeFiles(folder, { spec: "Old." });
  const asking = (why) => call("request_access", { file: "spec", why });
  const replies = [[write("half"), asking("It is in my way.")], asking("It has a typo.")];
  const job = site.job(replies, { workspace: { path: folder, protect: ["spec"] } });
  const { page, press, follow, fill, sees, is, fits } = await watching(context, job);
  await is("Needs you");
  await sees("Its reason: It is in my way.");
  await fits("access");
  await page.getByText("The latest work has not landed there").click();
  await sees("Until it lands, the work is in");
  await follow("Report");
  expect(await page.locator(".report").getByText("has not landed").textContent()).not.toContain("longhaul apply");
  await follow("Now");
  await press("Apply…");
  await page.getByLabel("Also the work that has not passed its checks").check();
  await fits("apply");
  await press("Apply");
  await sees("Wrote 1 file to your folder.");
  expect(readdirSync(folder)).toEqual(["half", "spec"]);

  await press("Refuse…");
  await fill("Why? The model is told.", "Work around it.");
  await press("Refuse it");
  await sees("Its reason: It has a typo.");
  await press("Allow it");
  await is("Complete");
  expect(site.asked(job.goal)[2].text).toMatch(/refused\. Work around it\..*may now change the protected file spec/s);
});

test("an outage is shown while it lasts, the report keeps up with the work, and a refusal leads to the job", async (context) => {
  const held = gate();
  const afterOutage = [
    () => read("b"),
    () => held.opened.then(() => httpError(402, "Your credit balance is too low", {})),
  ];
  let isDown = true;
  const failing = () => (isDown ? httpError(529, "Overloaded", { "retry-after": "1" }) : afterOutage.shift()());
  const job = site.job([read("a"), ...Array(500).fill(failing)], { budget: { outage: "1h" } });
  const { page, follow, field, sees, is, fits } = await watching(context, job, "report");
  await sees(/The provider has been failing since/);
  await sees("Overloaded");
  await fits("outage");
  await sees("1 step in");
  isDown = false;
  await sees("2 steps in");
  await is("Working");
  await page.getByText("The provider has been failing").waitFor({ state: "detached" });

  held.open();
  await is("Blocked");
  await sees("or change the job's model.");
  await follow("Change the job");
  await field("Job file").waitFor();
});

test("a change to a check is shown as a diff, for the owner to accept", async (context) => {
  const folder = scratch();
  writeFiles(folder, SUMS);
  const keys = { milestones: [{ id: "m", checks: CHECKS }], workspace: { path: folder, protect: ["test/**"] } };
  const job = site.job([[shell("echo 'exit 0' > check.sh"), finish()], finish(), finish()], keys);
  const { page, press, sees, is, fits } = await watching(context, job);
  await sees("Accept this change to a check?");
  await page.locator(".decision .diff-code-insert", { hasText: "exit 0" }).waitFor();
  await fits("dispute");
  await press("Accept the change");
  await is("Complete");
  await sees("The pass rests on a change to a check, which you accepted.");
});

test("a check that writes a report shows its tests by name", async (context) => {
  const folder = scratch();
  const cases = (inner) => `<testsuite><testcase name="adds"/><testcase name="rounds">${inner}</testcase></testsuite>`;
  writeFiles(folder, {
    "test/run.sh": `if [ -f m ]; then echo '${cases("")}'; else echo '${cases("<failure/>")}'; fi > junit.xml; test -f m`,
  });
  const keys = {
    done_when: [{ run: "sh test/run.sh", junit: "junit.xml" }],
    workspace: { path: folder, protect: ["test/**"] },
  };
  const { page, sees, is, fits } = await watching(context, site.job([], keys));
  await is("Complete");
  await sees("2 passed");
  await page.getByText("1 fixed", { exact: true }).click();
  await page.getByRole("listitem").getByText("rounds", { exact: true }).waitFor();
  await fits("tests");
});

test("the board follows parallel items, and an approval that comes later never slips under a click", async (context) => {
  const { mcp, allow, journal } = servedBilling();
  const [bob, di] = [gate(), gate()];
  async function executor(request) {
    const item = itemOf(request);
    await { bob, di }[item]?.opened;
    if (item === "cy") return giveUp("Cy has no account.");
    return item !== "di" && isFirstCall(request) ? [pay(item), ...doing(request)] : doing(request);
  }
  const keys = { mcp, models, milestones: [each(["ann", "bob", "cy", "di"], { parallel: 4 })], budget: { replans: 0 } };
  const job = site.job(Array(50).fill(executor), keys);
  const { page, press, follow, sees, is, fits } = await watching(context, job, "items", site.serve(allow));
  await sees("Waiting for you: 1");
  await sees("At work: 2");
  await sees("Cy has no account.");
  await sees("for ann");
  // What is only set aside for its call is not spent.
  await page.locator(".lane li", { hasText: /^di0 steps · 0 USD$/ }).waitFor();

  bob.open();
  await sees("Show 1 more that came since");
  await fits("board");
  // The second press comes after the first has been answered, and before the page has read the thread again.
  const caughtUp = gate();
  await page.route(/\/page\/threads\/[^/]+$/, (route) => caughtUp.opened.then(() => route.continue()));
  const send = await page.getByRole("button", { name: "Send 1" }).elementHandle();
  await send.click();
  await sees("Decided: 1 to be sent");
  await send.evaluate((button) => button.click());
  caughtUp.open();
  await sees("1 of 4 items done");
  expect(await page.getByText("Nothing was sent").count()).toBe(0);
  expect(journal()).toEqual(["pay ann 100"]);
  expect(await page.getByRole("checkbox").count()).toBe(0);
  await press("Show 1 more that came since");
  await page.getByRole("checkbox").uncheck();
  await press("Send none, leave 1");
  di.open();
  await sees("3 of 4 items done");
  await is("Stuck");
  expect(journal()).toEqual(["pay ann 100"]);

  await follow(/^ann$/);
  await sees("An item of");
  await sees("billing__pay");
  await fits("item");
});

test("a paused job says how to reach its waiting items, and a cancel leaves the unfinished ones on the board", async (context) => {
  const held = gate();
  const executor = (request) =>
    itemOf(request) === "ann" ? call("ask_human", { question: "Which Ann?" }) : held.opened.then(() => read("nothing"));
  const job = site.job(Array(9).fill(executor), { milestones: [each(["ann", "bob"], { parallel: 2 })] });
  const { page, press, sees, is, fits } = await watching(context, job, "items");
  await sees("Waiting for you: 1");
  await press("Pause");
  await sees("Pausing after the call in flight");
  held.open();
  await is("Paused");
  await sees("Resume the thread to see what they ask.");

  await press("Cancel…");
  await press("Cancel it");
  await is("Cancelled");
  await page.locator(".ended li").nth(1).waitFor();
  expect(await page.locator(".ended li").allTextContents()).toEqual([
    expect.stringMatching(/bob.*cancelled before this item was done/),
    expect.stringMatching(/ann · 1 step.*cancelled before this item was done/),
  ]);
  await fits("cancelled");
  await page.setViewportSize({ width: 375, height: 800 });
  const tops = await page.locator(".tabs a").evaluateAll((tabs) => tabs.map((tab) => tab.offsetTop));
  expect(tops).toEqual(Array(7).fill(tops[0]));
});
