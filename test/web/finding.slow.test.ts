import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { agentProvider } from "../support/agent-provider.js";
import { AGENT } from "../support/agents.js";
import { openTab } from "../support/browser.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { showingOn, siteForFile, watchingOn } from "../support/page-site.js";
import { minimizing, SIZES, shrinking } from "../support/tally.js";
import { gate, scratch, writeFiles } from "../support/world.js";

const site = siteForFile();
const watching = watchingOn(site);
const showing = showingOn(site);

test("a search finds the middle of a long result with its step, keeps the focus, and is fresh when repeated", async (context) => {
  const held = gate();
  const job = site.job([
    write("a"),
    shell("seq -f 'row %g of the ledger' 9000"),
    () => held.opened.then(() => shell("echo row 4500 of $((1+1))")),
    obliging,
  ]);
  const { page, sees, is, press, fits } = await watching(context, job, "log");
  await sees("row 1 of");
  await page.getByRole("searchbox").fill("row 4500 of");
  await page.keyboard.press("Enter");
  await sees("In step 2");
  expect(await page.locator(".found p").allTextContents()).toEqual(["row 4500 of the ledger"]);
  expect(await page.locator(".found mark").allTextContents()).toEqual(["row 4500 of"]);
  await fits("found");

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
  await fill("Go to a step", "99");
  await press("Go");
  expect(await page.getByRole("alert").getByText("There is no point").textContent()).not.toContain("longhaul");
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
  const folder = scratch();
  writeFiles(folder, { script: "true\n" });
  const job = site.job(
    [shell("touch empty; printf 'a\\0b' > binary; chmod +x script"), write("text", "words"), obliging],
    { workspace: { path: folder } },
  );
  const { thread, page, sees, follow } = await showing(context, job, "changes");
  await sees("It is empty.");
  await sees("It is not text");
  await sees("It has become executable.");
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
  await follow("Report");
  await page.locator(".report code", { hasText: "each item" }).waitFor();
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
  const { thread, url, page, sees, fill, press, follow, field } = await showing(context, job);
  await site.longhaul.continue(thread, again);
  await sees("Followed up by");
  await page.locator(".facts a").click();
  await fill("Steer it", "Hurry");
  // The second press comes as soon as the first has been answered and has emptied the field.
  await page.getByRole("button", { name: "Send the note" }).evaluate(async (button) => {
    button.click();
    while (button.form.elements.text.value || button.form.ariaBusy === "true") await new Promise(requestAnimationFrame);
    button.click();
  });
  await sees("Pending, until the next call");
  expect(await page.getByText("Write something here.").count()).toBe(0);
  await page.getByRole("link", { name: "Job", exact: true }).click();
  await fill("Job file", (await field("Job file").inputValue()).replace(again.goal, "Once more"));
  await press("Amend the job");
  await sees("counts as your answer");
  await press("Back");

  await follow("Threads");
  await page.locator(".threads li").nth(1).waitFor();
  await page.getByRole("searchbox").fill("GREEN garden");
  await page.keyboard.press("Enter");
  await expect
    .poll(() => page.locator(".threads li").allTextContents(), { timeout: 30_000 })
    .toEqual([expect.stringContaining(job.goal)]);
  expect(await page.locator("input:focus").count()).toBe(1);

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
  const { page, sees, is, follow, fits } = await watching(context, job);
  await page.locator(".lane li", { hasText: "racer 2" }).waitFor();
  await fits("racers");
  held.open();
  await is("Complete");
  await sees("Races and stronger models");
  expect(await page.getByRole("link", { name: "Its log" }).count()).toBe(2);
  await page.locator(".log code", { hasText: /^m$/ }).first().waitFor();
  await follow("Its log");
  await sees("A racer of");
  await fits("racer");
});

test("rounds are drawn with the latest one in words, and the earlier ones are folded away", async (context) => {
  const folder = scratch();
  writeFiles(folder, SIZES);
  const keys = minimizing({ target: 50 }, { workspace: { path: folder } });
  const { page, sees, fits } = await showing(context, site.job([shrinking(80), shrinking(90), shrinking(40)], keys));
  await sees("Round 3 was kept at 40");
  expect(await page.getByText("Round 2 was dropped").count()).toBe(0);
  await fits("rounds");
  await page.getByText("2 earlier rounds").click();
  await sees("Round 2 was dropped at 90");
});

test("the agent that does the work is named, and its commands and words are steps", async (context) => {
  const provider = await agentProvider(({ index }) => [{ run: "echo made > m" }, "I have made it."][index]);
  onTestFinished(provider.close);
  const job = site.job([], { agent: { command: AGENT } });
  const longhaul = new Longhaul({ env: { ...site.env, ...provider.env } });
  onTestFinished(() => longhaul.close());
  const [{ thread }, { url }] = await Promise.all([longhaul.run(job), site.sharedServer()]);
  const { page, sees, fits } = await openTab(context, url, `threads/${thread}/log`);
  await sees(`Agent: ${basename(AGENT[0])}`);
  await page.locator(".log li", { hasText: /step 1.*echo made > m/s }).waitFor();
  await page.locator(".log li", { hasText: /step 2.*I have made it/s }).waitFor();
  await fits("agent");
});
