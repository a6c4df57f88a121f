import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { pay } from "../support/billing.js";
import { openTab } from "../support/browser.js";
import { call, finish, giveUp, httpError, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { doing, each, itemOf } from "../support/items.js";
import { models, servedBilling, siteForFile } from "../support/page-site.js";
import { isFirstCall } from "../support/parallel.js";
import { CHECKS, SUMS } from "../support/sums.js";
import { gate, scratch, writeFiles } from "../support/world.js";

const site = siteForFile();

async function started(context, job, flags = [], rest = "") {
  const { url, http } = await site.serve(flags);
  const { thread } = (await http("POST", "/page/threads", { text: JSON.stringify(job) })).body;
  return { thread, ...(await openTab(context, url, `threads/${thread}/${rest}`)) };
}

test("a job is amended from its page, a bad amendment is refused at the field, and the finished job is followed up", async (context) => {
  const job = site.job([call("ask_human", { question: "Go on?" }), obliging], {}, [plan([making("extra")])]);
  const { thread, page, press, follow, fill, field, sees, is, saysAt, fits } = await started(context, job);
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
  const { url } = await site.serve();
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

test("the page says where the work is, and applies it", async (context) => {
  const folder = scratch();
  const job = site.job([[write("half"), call("ask_human", { question: "Go on?" })]], { workspace: { path: folder } });
  const { page, press, sees, is, fits } = await started(context, job, ["--allow-workspace", folder]);
  await is("Needs you");
  await sees(/Until it lands, the work is in/);
  await press("Apply…");
  await page.getByLabel("Also the work that has not passed its checks").check();
  await fits("apply");
  await press("Apply");
  await sees("Wrote 1 file to your folder.");
  expect(readdirSync(folder)).toEqual(["half"]);
});

test("an outage is shown while it lasts", async (context) => {
  let isDown = true;
  const failing = (request) => (isDown ? httpError(529, "Overloaded", { "retry-after": "1" }) : obliging(request));
  const job = site.job([read("a"), ...Array(500).fill(failing)], { budget: { outage: "1h" } });
  const { page, sees, is, fits } = await started(context, job);
  await sees(/The provider has been failing since/);
  await sees("Overloaded");
  await fits("outage");
  isDown = false;
  await is("Complete");
  expect(await page.getByText("has been failing").count()).toBe(0);
});

test("a change to a check is shown as a diff, for the owner to accept", async (context) => {
  const folder = scratch();
  writeFiles(folder, SUMS);
  const keys = { milestones: [{ id: "m", checks: CHECKS }], workspace: { path: folder, protect: ["test/**"] } };
  const job = site.job([[shell("echo 'exit 0' > check.sh"), finish()], finish(), finish()], keys);
  const { page, press, sees, is, fits } = await started(context, job, ["--allow-workspace", folder]);
  await sees("Accept this change to a check?");
  await page.locator(".decision .diff-code-insert", { hasText: "exit 0" }).waitFor();
  await fits("dispute");
  await press("Accept the change");
  await is("Complete");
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
  const { page, sees, is, fits } = await started(context, site.job([], keys), ["--allow-workspace", folder]);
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
  const { page, press, follow, sees, is, fits } = await started(context, job, allow, "items");
  await sees("Waiting for you: 1");
  await sees("At work: 2");
  await sees("Cy has no account.");
  await sees("for ann");
  // What is only set aside for its call is not spent.
  await page.locator(".lane li", { hasText: /^di0 steps · 0 USD$/ }).waitFor();

  bob.open();
  await sees("Show 1 more that came since");
  await fits("board");
  await page.getByRole("button", { name: "Send 1" }).dblclick({ delay: 300 });
  await sees("1 of 4 items done");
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
