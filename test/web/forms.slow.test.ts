import { expect, test } from "vitest";
import { openTab } from "../support/browser.js";
import { call, making, obliging, plan, read } from "../support/calls.js";
import { showingOn, siteForFile, watchingOn } from "../support/page-site.js";
import { gate, scratch, until } from "../support/world.js";

const site = siteForFile();
const showing = showingOn(site);
const watching = watchingOn(site);
const threadsWith = async (goal) => (await site.longhaul.list()).filter((thread) => thread.goal === goal);

test("a plan that follows one that was sent back is compared with it, and its dropped checks and new order are marked", async (context) => {
  const strict = making("m", { checks: [{ file: "m" }, { run: "npm test" }] });
  const each = making("each", { title: "Make `{item}`", for_each: ["a"], checks: [{ file: "{item}" }] });
  const job = site.job([], { milestones: undefined }, [
    plan([strict, each, making("last")]),
    plan([each, making("m"), making("last")]),
  ]);
  const { page, press, fill, sees, fits } = await showing(context, job);
  await press("Send it back…");
  await fill("What should be different?", "Make it shorter.");
  await press("Send it back");
  await sees("It is compared with the plan that you sent back.");
  expect(await page.locator(".weakened").allTextContents()).toEqual(["−check: run `npm test` no longer checked"]);
  await sees("The milestones have a new order. It was: m, each, last.");
  expect(await page.locator(".proposal h3", { hasText: "moved" }).allTextContents()).toEqual([
    expect.stringMatching(/^each /),
    expect.stringMatching(/^m /),
  ]);
  await page.locator(".proposal code", { hasText: "each item" }).waitFor();
  await fits("new-order");
});

test("a note and a pause that wait for the call in flight show as pending, after a reload too", async (context) => {
  const held = gate();
  const job = site.job([() => held.opened.then(() => read("nothing"))]);
  const { page, press, fill, sees, is, saysAt, fits } = await watching(context, job);
  await until(() => site.asked(job.goal).length === 1);

  await fill("Steer it", "  ");
  await press("Send the note");
  await saysAt("Steer it", "Write something here.");
  await fill("Steer it", "x".repeat(8001));
  await press("Send the note");
  await saysAt("Steer it", "This has 8,001 characters, and may have 8,000.");
  await fill("Steer it", "Mind the gap.");
  await press("Send the note");
  await press("Pause");
  await sees("Pausing after the call in flight");
  await page.reload();
  await sees("Pausing after the call in flight");
  await sees("Mind the gap. Pending");
  await fits("pending");
  held.open();
  await is("Paused");
});

test("typed text outlasts a change of tab, a reload and signing in, and a dialog that was left starts clean", async (context) => {
  const job = site.job([call("ask_human", { question: "Which one?" }), obliging]);
  const [{ thread }, { url }] = await Promise.all([
    site.longhaul.run(job),
    site.serve([], { LONGHAUL_API_TOKEN: "sesame" }),
  ]);
  const { page, press, follow, fill, field, sees, is, show } = await openTab(context, url, `threads/${thread}`);
  async function signIn(token) {
    await page.getByLabel("Token").fill(token);
    await press("Sign in");
  }
  for (const token of ["sesame’", "сезам"]) {
    await signIn(token);
    await sees("Wrong token.");
    expect(await page.getByText("Reconnecting").count()).toBe(0);
  }
  await signIn("sesame");

  await fill("Your answer", "The left one.");
  await press("Raise a budget…");
  await fill("Steps", "9");
  await press("Back");
  await press("Raise a budget…");
  expect(await field("Steps").inputValue()).toBe("");
  await press("Back");
  await follow("Log");
  await follow("Start a job");
  await fill("Goal", "Half a thought");
  await page.evaluate("sessionStorage.clear()");
  await page.reload();
  await signIn("sesame");
  expect(await field("Goal").inputValue()).toBe("Half a thought");

  await show(thread);
  await press("Answer");
  await is("Complete");
  expect(site.asked(job.goal)[1].latest).toContain("The left one.");
});

test("a start whose answer was lost, and is pressed again, makes one thread, and the same job typed anew makes another", async (context) => {
  const { goal } = site.job();
  const { url } = await site.sharedServer();
  const { page, press, follow, fill, sees } = await openTab(context, url, "new");
  await page.route("**/page/threads", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await fill("Goal", goal);
  await press("Start");
  await sees("this may or may not have been done");
  await page.reload();
  await press("Start");
  await sees("Approve this plan?");
  expect(await threadsWith(goal)).toMatchObject([{ thread: expect.stringMatching(/^[0-9a-f-]{36}$/) }]);

  await follow("Start a job");
  await fill("Goal", goal);
  await press("Start");
  await sees("Approve this plan?");
  expect(await threadsWith(goal)).toHaveLength(2);
});

test("the form says what is wrong at the field and in its own terms, and takes a provider, a price and the browser's time", async (context) => {
  const { goal } = site.job();
  const folder = scratch();
  const { url } = await site.serve(["--allow-workspace", folder], { TZ: "UTC" });
  const { page, press, fill, field, sees, saysAt, fits } = await openTab(context, url, "new", {
    timezoneId: "Asia/Tokyo",
  });
  await press("Start");
  await saysAt("Goal", "Write something here.");

  await fill("Goal", goal);
  for (const path of [`${folder}/missing`, scratch(), "~/project"]) {
    await page.reload();
    await fill("Folder", path);
    await field("Name").press("Enter");
    await saysAt("Folder", `a folder that exists in ${folder}`);
  }
  await fits("form-error");
  await fill("Folder", folder);
  await page.getByLabel("Provider").selectOption("openai-compatible");
  await fill("Model", "unheard-of");
  await fill("Most that it may cost, in USD", "$5");
  await press("Start");
  await saysAt("Price of input", "This model's price is not known");
  await fill("Price of input", "$3");
  await fill("Price of output", "15");
  await fill("Deadline", "soon");
  await press("Start");
  await saysAt("Deadline", "Give a date and a time");
  await fill("Deadline", "2099-01-04 09:00");
  await press("Start");

  await sees("Approve this plan?");
  const [{ budget, spent, workspace }] = await threadsWith(goal);
  expect([budget.cost, new Date(budget.deadline), workspace]).toEqual([5, new Date("2099-01-04T00:00Z"), folder]);
  expect([site.model.requests.at(-1).body.model, spent.cost > 0]).toEqual(["unheard-of", true]);
});

test("a lost server is in sight under a scrolled list, and its return is seen under the form", async (context) => {
  const first = await site.serve(["--workers", "0"]);
  for (const _ of Array(6)) await site.longhaul.run(site.job());
  const { page, follow } = await openTab(context, first.url);
  await page.setViewportSize({ width: 375, height: 300 });
  await page.locator(".threads li").last().scrollIntoViewIfNeeded();
  first.child.kill("SIGKILL");

  const banner = page.getByText("Reconnecting to the server.");
  const { y, height } = await banner.boundingBox();
  expect([(await page.evaluate("scrollY")) > 300, y >= 0, y + height <= 300]).toEqual([true, true, true]);
  await follow("Start a job");
  expect(await banner.isVisible()).toBe(true);
  await site.serve(["--port", new URL(first.url).port, "--workers", "0"]);
  await banner.waitFor({ state: "detached" });
});
