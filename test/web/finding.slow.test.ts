import { expect, test } from "vitest";
import { openTab } from "../support/browser.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { showingOn, siteForFile } from "../support/page-site.js";
import { gate } from "../support/world.js";

const site = siteForFile();
const showing = showingOn(site);

test("a search finds the middle of a long result with its step, keeps the focus, and is fresh when repeated", async (context) => {
  const held = gate();
  const job = site.job([
    write("a"),
    shell("seq -f 'row %g of the ledger' 9000"),
    () => held.opened.then(() => shell("echo row 4500 of $((1+1))")),
    obliging,
  ]);
  const { url, http } = await site.serve();
  const { thread } = (await http("POST", "/page/threads", { text: JSON.stringify(job) })).body;
  const { page, sees, is, press, follow, fits } = await openTab(context, url, `threads/${thread}/log`);
  await sees("row 1 of");
  await page.getByRole("searchbox").fill("row 4500 of");
  await page.keyboard.press("Enter");
  await sees("In step 2");
  expect(await page.locator(".found p").allTextContents()).toEqual(["row 4500 of the ledger"]);
  await fits("found");

  await follow("Report");
  await sees("2 steps in");
  await page.goBack();
  held.open();
  await is("Complete");
  await page.getByRole("searchbox").press("Enter");
  await sees("In step 3");
  await page.getByRole("searchbox").fill("");
  await page.keyboard.press("Enter");
  await page.locator(".found").first().waitFor({ state: "detached" });
  expect(await page.locator("input:focus").count()).toBe(1);
  await press("Go to the start");
  await page.locator(".log li", { hasText: "step 1" }).waitFor();
  expect((await page.locator(".log summary b").allTextContents()).filter((label) => label.startsWith("step"))).toEqual([
    "step 1",
    "step 2",
    "step 3",
    "step 4",
  ]);
});

test("time travel steps back and on, finds the head after a rewind, and shows the step first on a phone", async (context) => {
  const job = site.job([write("a"), write("b"), write("c"), call("ask_human", { question: "More?" })]);
  const { thread, page, fill, press, follow, sees, fits } = await showing(context, job, "past");
  await fill("Go to a step", "Step 3");
  await press("Go");
  await sees("After step 3");
  await follow("Just before it: step 2");
  await sees("After step 2");
  await follow("Next: step 3");
  await sees("After step 3");
  await fits("around");
  await page.setViewportSize({ width: 375, height: 800 });
  expect((await page.locator(".point").boundingBox()).y).toBeLessThan((await page.locator(".points").boundingBox()).y);

  await site.longhaul.rewind(thread, "step:1");
  await sees("The thread stands at step 1");
  await follow("Now");
  await page.getByRole("heading", { name: /^Step 1\b/ }).waitFor();
});

test("changes without lines are put in words, Back finds the place, and a pruned step says so", async (context) => {
  const job = site.job([shell("touch empty; printf 'a\\0b' > binary"), write("text", "words"), obliging]);
  const { thread, page, sees, follow } = await showing(context, job, "changes");
  await sees("It is empty.");
  await sees("It is not text");
  await page.locator(".files > li", { hasText: "words" }).getByText("The steps that changed it").click();
  await follow("step 2");
  await sees("After step 2");
  await page.goBack();
  await page.locator("a:focus", { hasText: "step 2" }).waitFor();

  await site.longhaul.prune(thread, { keep: 1 });
  await page.reload();
  await page.locator(".files > li", { hasText: "words" }).getByText("The steps that changed it").click();
  await sees("pruned, so its files cannot be shown");
});

test("a failed item has its name and takes no note, and one that was tried again is listed once", async (context) => {
  const milestones = [
    { id: "each", title: "Make `{item}`", for_each: ["apple"], parallel: 2, checks: [{ file: "{item}" }] },
  ];
  const job = site.job([finish(), [write("apple"), finish()]], { milestones, budget: { attempts: 1 } });
  const { thread, page, sees, follow, show } = await showing(context, job);
  await page.locator(".plan code", { hasText: "each item" }).waitFor();
  await follow("Items");
  await follow("apple");
  await page.getByRole("heading", { name: "apple", level: 1 }).waitFor();
  await follow("Now");
  await sees("Its work is given up");
  expect(await page.getByText("Steer it").count()).toBe(0);

  await site.longhaul.decide(thread, { decision: "approve" });
  await show(thread, "items");
  await page.locator(".ended .done").waitFor();
  expect(await page.locator(".ended li").count()).toBe(1);
});

test("the list is searched by words, a thread links to its follow-up, and each way to start keeps its own draft", async (context) => {
  const job = { ...site.job(), goal: "Paint the garden fence green" };
  const again = site.job([call("ask_human", { question: "Which?" })], { milestones: [making("next")] });
  const { thread, url, page, sees, fill, press, field } = await showing(context, job);
  await site.longhaul.continue(thread, again);
  await sees("Followed up by");
  await page.locator(".facts a").click();
  await fill("Steer it", "Hurry");
  await press("Send the note");
  await sees("Pending, until the next call");
  await page.getByRole("link", { name: "Job", exact: true }).click();
  await fill("Job file", (await field("Job file").inputValue()).replace(again.goal, "Once more"));
  await press("Amend the job");
  await sees("counts as your answer");

  await page.goto(`${url}/#/threads?search=GREEN+garden`);
  await sees("Paint the garden fence green");
  expect(await page.locator(".threads li").count()).toBe(1);

  await page.goto(`${url}/#/new`);
  await fill("Goal", "A draft");
  await press("From a job file");
  await fill("Job file", JSON.stringify(site.job([obliging])));
  await press("Start");
  await sees("Folder:");
  await page.goto(`${url}/#/new`);
  expect(await field("Goal").inputValue()).toBe("A draft");
});

test("racers stand side by side while they work, and the end of the race stays in view", async (context) => {
  const held = gate();
  const job = site.job(
    Array(2).fill((request) => held.opened.then(() => obliging(request))),
    { race: 2 },
  );
  const { url, http } = await site.serve();
  const { thread } = (await http("POST", "/page/threads", { text: JSON.stringify(job) })).body;
  const { page, sees, is, fits } = await openTab(context, url, `threads/${thread}`);
  await page.locator(".lane li", { hasText: "racer 2" }).waitFor();
  await fits("racers");
  held.open();
  await is("Complete");
  await sees("Races and stronger models");
  expect(await page.getByRole("link", { name: "Its log" }).count()).toBe(2);
});
