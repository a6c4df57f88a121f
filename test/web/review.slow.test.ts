import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { openTab } from "../support/browser.js";
import { call, finish, making, obliging, rawCall, rawReply, read, shell, write } from "../support/calls.js";
import { models, showingOn, siteForFile, watchingOn } from "../support/page-site.js";
import { png } from "../support/web.js";
import { gate, scratch, until, writeFiles } from "../support/world.js";

const site = siteForFile();
const watching = watchingOn(site);
const showing = showingOn(site);

test("an open line of a live log stays, a long result opens whole, and the log can be searched", async (context) => {
  const held = gate();
  const later = Array.from({ length: 45 }, (_, index) => read(`missing-${index}`));
  const job = site.job(
    [shell("seq -f 'row %g of the ledger' 9000"), () => held.opened.then(() => later[0]), ...later.slice(1)],
    {
      budget: { milestone_steps: 100 },
    },
  );
  const { page, sees, is, fits } = await watching(context, job, "log");
  await page.setViewportSize({ width: 1200, height: 400 });
  await page.locator("summary", { hasText: "row 1 of" }).click();
  const whole = page.locator("details[open] pre");
  await sees("row 4500 of the ledger");
  expect(await whole.textContent()).not.toContain("read_file");
  const before = await whole.boundingBox();
  const newer = page.getByText("There are newer lines.");
  // A new answer that holds the same lines is no news.
  for (const _ of [1, 2]) await page.waitForResponse(/\/logs\?/);
  expect(await newer.count()).toBe(0);

  held.open();
  await is("Complete");
  const { y, height } = await newer.boundingBox();
  expect(y + height).toBeLessThanOrEqual(400);
  // The heading may have lost a line, but the list has gained none.
  expect(Math.abs((await whole.boundingBox()).y - before.y)).toBeLessThan(60);

  await page.getByRole("searchbox").fill("missing-41");
  await page.keyboard.press("Enter");
  await page.reload();
  await sees("missing-41");
  expect(await page.locator(".log > li").allTextContents()).toEqual(
    Array(2).fill(expect.stringContaining("missing-41")),
  );
  await fits("search");
});

test("a step's files are all listed beside a huge one, and a removed `-- note` is drawn as a removal", async (context) => {
  const second = shell("seq 400000 > a-huge; for f in b c; do echo small > $f; done; echo 'select 1;' > d.sql");
  const job = site.job([write("d.sql", "-- note\nselect 1;\n"), second, obliging]);
  const { page, sees, fits } = await showing(context, job, "past/step:2");
  await page.locator(".diff-code-delete", { hasText: "-- note" }).waitFor();
  expect(await page.locator(".files summary b").allTextContents()).toEqual(["a-huge", "b", "c", "d.sql"]);
  await page.getByText("a-huge", { exact: true }).click();
  await sees("This is too large to show.");
  await fits("huge");
});

test("the whole job is reviewed by file, a file leads to its steps, and the work is taken as a branch", async (context) => {
  const folder = scratch();
  writeFiles(folder, { "sum.js": "export const sum = (a, b) => a - b;\n", "old.txt": "Gone soon.\n" });
  const git = async (...args) =>
    (await execa("git", ["-c", "user.name=T", "-c", "user.email=t@localhost", ...args], { cwd: folder })).stdout;
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) await git(...args);
  const drawing = shell(`rm old.txt; echo ${(await png(120, 60, "teal")).toString("base64")} | base64 -d > logo.png`);
  const mending = rawReply({
    content: "The sign is wrong.",
    tool_calls: [rawCall("c1", "shell", `{"command": "sed -i 's/ - / + /' sum.js"}`)],
  });
  const job = site.job([drawing, mending, obliging], { models, workspace: { path: folder } });
  const { page, press, follow, fill, sees, fits } = await showing(context, job, "changes");

  await page.locator(".diff-code-insert", { hasText: "a + b" }).waitFor();
  expect(await page.locator(".files summary b").allTextContents()).toEqual(["logo.png", "m", "old.txt", "sum.js"]);
  const logo = page.getByRole("img", { name: "logo.png, after" });
  await expect.poll(() => logo.evaluate((image) => image.naturalWidth), { timeout: 60_000 }).toBe(120);
  await page.getByText("The steps that changed it").last().click();
  await sees("The sign is wrong.");
  await sees(/in m · .* USD/);
  await fits("changes");

  await press("Take a branch…");
  await fill("Name of the branch", "no..name");
  await press("Make the branch");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await fill("Name of the branch", "mended");
  await press("Make the branch");
  await sees("The branch mended has 1 commit");
  expect(await git("show", "mended:sum.js")).toContain("a + b");

  await follow("step 2");
  await sees("After step 2");
});

test("a private folder is named, and its files can be downloaded", async (context) => {
  const job = site.job([write("notes/a.txt", "Kept \u202eworp"), [write("m"), finish("Paid \u202eann")]]);
  const { page, workspace, press, follow, sees } = await showing(context, job, "changes");
  await sees(workspace);
  const [saved] = await Promise.all([page.waitForEvent("download"), press("Download the files")]);
  const into = scratch();
  await execa("tar", ["-xzf", await saved.path(), "-C", into]);
  expect((await execa("cat", [join(into, "notes/a.txt")])).stdout).toBe("Kept \u202eworp");

  await sees("Kept \\u202eworp");
  await follow("Report");
  await sees("Paid \\u202eann");
  expect(await page.locator("body").textContent()).not.toContain("\u202e");
});

test("a rewind warns of later notes and takes a new one, and the history then marks its branches and its head", async (context) => {
  const job = site.job([obliging, call("ask_human", { question: "Go on?" })], {
    milestones: [making("a"), making("b")],
  });
  const { page, thread, press, follow, fill, sees, is, show, fits } = await showing(context, job);
  await fill("Steer it", "Never touch the ledger.");
  await press("Send the note");
  await fill("Your answer", "Yes.");
  await press("Answer");
  await is("Complete");

  await show(thread, "past/milestone:a");
  await press("Rewind…");
  await sees("The model will no longer have 2 later notes of yours");
  await page.getByRole("dialog").getByText("Never touch the ledger.").waitFor();
  await fill("A note for the model, from there on", "Be brief.");
  await press("Rewind");
  await press("Resume");
  await is("Complete");
  expect(site.asked(job.goal).at(-1).text).toContain("Be brief.");

  await follow("Time travel");
  const twins = page.locator(".points li", { hasText: "milestone b" });
  await twins.nth(1).waitFor();
  expect(await twins.locator(".badge").allTextContents()).toEqual(["head", "rewound"]);
  await fits("branches");
});

test("a fork shows its past, leads to its parent, and says how much of its spend is the parent's", async (context) => {
  const job = site.job([write("one"), write("two"), obliging], { models });
  const { page, thread, press, follow, fill, sees, is, fits } = await showing(context, job, "past/step:2");
  await press("Fork…");
  await press("Fork");
  await is("Paused");
  await sees(/Of this, 3 steps and [\d.]+ USD were its parent's/);
  await fits("forked");
  await follow("Time travel");
  await page.locator(".points li", { hasText: /step 1.*before the fork/ }).waitFor();
  await fill("Go to a step", "step 1");
  await press("Go");
  await sees("After step 1");
  await page.locator(".files summary b", { hasText: "one" }).waitFor();
  await follow(`thread ${thread.slice(0, 8)}`);
  await is("Complete");
});

test("Back returns to the same page of a search, with the focus on the link that was followed", async (context) => {
  const { url, http } = await site.serve(["--workers", "0"]);
  for (let index = 0; index < 23; index++)
    await http("POST", "/page/threads", { text: JSON.stringify(site.job()), name: `listed-${index}` });
  const { page, press, sees } = await openTab(context, url);
  await page.getByRole("searchbox").fill("LISTED");
  await press("Search");
  await press("Next");
  const links = page.locator(".threads a");
  await until(async () => (await links.count()) === 3);
  const names = await links.allTextContents();
  await links.nth(1).click();
  await sees("Folder:");

  await page.goBack();
  await page.locator(".threads a:focus", { hasText: names[1] }).waitFor();
  expect(await links.allTextContents()).toEqual(names);
});
