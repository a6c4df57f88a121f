import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { draft, pay } from "../support/billing.js";
import { openTab } from "../support/browser.js";
import { obliging } from "../support/calls.js";
import { servedBilling, siteForFile } from "../support/page-site.js";

const site = siteForFile();
const FOUR = ["ann", "bob", "cy", "di"];

/** A thread that waits on the first of these batches, on the screen. */
async function waitingOn(context, ...batches) {
  const { mcp, allow, journal } = servedBilling();
  const job = site.job([...batches, obliging], { mcp, budget: { milestone_steps: 1000 } });
  const [{ thread }, { url }] = await Promise.all([site.longhaul.run(job), site.serve(allow)]);
  const tab = await openTab(context, url, `threads/${thread}`);
  return { tab, thread, journal, told: () => site.asked(job.goal)[1].latest };
}

const rowsOf = ({ page }) => page.getByRole("listitem", { name: /^Action / });
const tickOf = (tab, index) => rowsOf(tab).nth(index).getByRole("checkbox");

async function edit(tab, index, args) {
  await rowsOf(tab).nth(index).getByRole("button", { name: "Edit…" }).click();
  await tab.fill("Arguments, as JSON", JSON.stringify(args));
  await tab.press("Keep this edit");
}

async function reject(tab, index, why) {
  await rowsOf(tab).nth(index).getByRole("button", { name: "Reject…" }).click();
  await tab.fill("Why? The model is told.", why);
  await tab.press("Leave it out");
}

test("an unticked invoice stays out, through an edit, a rejection, polling, a reload and a second tab", async (context) => {
  const { tab, journal, told } = await waitingOn(
    context,
    FOUR.map((name) => pay(name)),
  );
  await tickOf(tab, 0).uncheck();
  await edit(tab, 1, { to: "bob", amount: 5 });
  await reject(tab, 2, "Cy has paid in cash.");
  await tab.polls();
  await tab.page.reload();
  await tab.sees("Send 2, leave 2");
  await tab.fits("choices");
  expect(journal()).toEqual([]);

  const second = await tab.secondTab();
  await second.press("Send 2, leave 2");
  await tab.is("Complete");
  expect([journal(), told()]).toEqual([["pay bob 5", "pay di 100"], expect.stringContaining("Cy has paid in cash.")]);
});

test("Reject all covers an edited invoice, and one that was approved elsewhere but not sent", async (context) => {
  const { tab, thread, journal } = await waitingOn(
    context,
    FOUR.map((name) => pay(name)),
  );
  await edit(tab, 0, { to: "ann", amount: 5 });
  await site.longhaul.decide(thread, { id: "a2", decision: "approve", args: { to: "bob", amount: 7 } });
  await tab.sees("Approved elsewhere, and not sent.");
  await tab.sees('"amount": 7');
  expect(await rowsOf(tab).count()).toBe(4);

  await tab.press("Reject all…");
  await tab.fill("Why? The model is told.", "Not this month.");
  await tab.press("Send none, leave 4");
  await tab.is("Complete");
  expect(journal()).toEqual([]);
});

test("an edit that does not fit the tool sends nothing, and is kept to be mended", async (context) => {
  const { tab, journal } = await waitingOn(context, [pay("ann"), pay("bob")]);
  await edit(tab, 1, { to: "bob", amount: "five" });
  await tab.press("Send 2");
  await tab.sees(/a2: Your edit does not fit.*amount/s);
  await tab.polls();
  await tab.sees('"amount": "five"');
  expect(journal()).toEqual([]);
});

test("of two people who decide at once, the later sends nothing, and is told so until they dismiss it", async (context) => {
  const { tab, journal } = await waitingOn(context, [pay("ann"), pay("bob")]);
  const other = await tab.elsewhere();
  await tickOf(tab, 1).uncheck();
  await other.page.route("**/actions", async (route) => {
    await tab.press("Send 1, leave 1");
    await tab.sees("Decided: 1 to be sent");
    await route.continue();
  });
  await other.press("Send 2");
  await other.is("Complete");
  await other.polls();

  const refusal = other.page.getByRole("alert").filter({ hasText: "Nothing was sent from here" });
  expect([await refusal.isVisible(), journal()]).toEqual([true, ["pay ann 100"]]);
  await other.fits("refused");
  await other.press("Dismiss");
  await refusal.waitFor({ state: "detached" });
});

test("an action that was rejected, before or elsewhere, is unticked and says why", async (context) => {
  const { tab, thread, journal } = await waitingOn(context, [pay("ann")], [pay("ann"), pay("bob"), pay("cy")]);
  await reject(tab, 0, "Ann has paid in cash.");
  await tab.press("Send none, leave 1");
  await tab.sees(/You rejected billing__pay .*"ann".* before. Ann has paid in cash./);
  await edit(tab, 1, { to: "bob", amount: 5 });
  await site.longhaul.decide(thread, { id: "a3", decision: "reject", text: "Not Bob." });
  await tab.sees("Rejected elsewhere");
  await tab.sees("The model is told: Not Bob.");
  await tab.fits("rejected");
  await tab.press("Send 1, leave 2");
  await tab.is("Complete");
  expect(journal()).toEqual(["pay cy 100"]);
});

test("when an undo fails, the question and its buttons speak of the undo", async (context) => {
  const { tab, journal } = await waitingOn(context, [draft("stubborn"), pay("ann")]);
  await tab.press("Cancel…");
  await tab.page.getByLabel("Also undo its reversible actions").check();
  await tab.press("Cancel it");
  await tab.sees("Has this been undone?");
  expect(await tab.page.locator(".decision button").allTextContents()).toEqual([
    "It has been undone",
    "It has not: try to undo it again",
    "Leave the action in place",
  ]);
  await tab.fits("undo");
  await tab.press("It has not: try to undo it again");
  await tab.is("Cancelled");
  expect(journal()).toEqual(["draft stubborn", "delete stubborn"]);
});

const ROUNDS = Number(process.env.LONGHAUL_TEST_ROUNDS ?? 2);
const move = fc.record({
  what: fc.constantFrom("tick", "tick", "tick", "edit", "edit", "reject", "reload", "switch tabs", "poll"),
  row: fc.nat(3),
  amount: fc.integer({ min: 1, max: 99 }),
});
const round = fc.record({
  moves: fc.array(move, { minLength: 2, maxLength: 6 }),
  ending: fc.constantFrom("press", "press twice", "tick and press", "tick and press", "tick and press", "reject all"),
  row: fc.nat(3),
  stallMs: fc.constantFrom(0, 100, 500, 1500),
  serverMs: fc.constantFrom(0, 0, 100, 600),
  secondPressMs: fc.nat(600),
});

test("after random ticks, edits and presses in a stalled tab, with a slow server, exactly what was ticked is sent once", {
  timeout: 60_000 * ROUNDS,
}, async (context) => {
  const rounds = fc.sample(fc.noBias(round), { seed: 22, numRuns: ROUNDS });
  const namesIn = (index) => FOUR.map((name) => `${name}${index}`);
  const first = await waitingOn(context, ...rounds.map((_, index) => namesIn(index).map((name) => pay(name))));
  const tabs = [first.tab, await first.tab.secondTab()];
  let delayMs = 0;
  await first.tab.page.context().route("**/page/threads/**", (route) => sleep(delayMs).then(() => route.continue()));
  /** The payments that a tab shows as ticked, as the billing server would record them. */
  const onScreen = (tab) =>
    rowsOf(tab).evaluateAll((rows) =>
      rows.flatMap((row) => {
        const { to, amount } = JSON.parse(row.querySelector("pre").lastChild.textContent);
        return row.querySelector("input").checked ? `pay ${to} ${amount}` : [];
      }),
    );
  const sent = [];

  for (const [index, { moves, ending, row: last, stallMs, serverMs, secondPressMs }] of rounds.entries()) {
    delayMs = serverMs;
    const wishes = namesIn(index).map((to) => ({ to, amount: 100, ticked: true }));
    const wanted = () => wishes.flatMap(({ to, amount, ticked }) => (ticked ? `pay ${to} ${amount}` : []));
    for (const tab of tabs) await tab.sees(`"${wishes[0].to}"`);
    for (const { what, row, amount } of moves) {
      const [tab] = tabs;
      const wish = wishes[row];
      if (what === "tick")
        await tickOf(tab, row)
          .click()
          .then(() => Object.assign(wish, { ticked: !wish.ticked }));
      if (what === "edit") await edit(tab, row, { to: wish.to, amount }).then(() => Object.assign(wish, { amount }));
      if (what === "reject") await reject(tab, row, "No.").then(() => Object.assign(wish, { ticked: false }));
      if (what === "reload") await tab.page.reload().then(() => tab.sees(`"${wish.to}"`));
      if (what === "switch tabs") tabs.reverse();
      if (what === "poll") await tab.polls();
      await expect.poll(() => onScreen(tabs[0]), { timeout: 30_000 }).toEqual(wanted());
    }

    const [tab] = tabs;
    if (ending === "reject all") {
      await tab.press("Reject all…");
      await tab.fill("Why? The model is told.", "None of them.");
    }
    const send = tab.page.getByRole("button", { name: /^Send (\d|none)/ }).last();
    await send.click({ trial: true });
    if (ending === "tick and press") {
      wishes[last].ticked = !wishes[last].ticked;
      await afterStall(tab, stallMs, [tickOf(tab, last), send]);
    } else {
      const { x, y } = await send.boundingBox();
      await afterStall(tab, stallMs, [send]);
      if (ending === "press twice") await sleep(secondPressMs).then(() => tab.page.mouse.click(x + 9, y + 9));
    }
    if (ending !== "reject all") sent.push(...wanted());
    await (index + 1 < ROUNDS ? tab.sees(`"${namesIn(index + 1)[0]}"`) : tab.is("Complete"));
    expect(first.journal(), `round ${index}`).toEqual(sent);
  }
  expect(sent.length).toBeGreaterThan(0);
});

/** The tab stands still, and then gets these clicks one after the other, before it has drawn a frame or run a timer. */
async function afterStall({ page }, ms, targets) {
  const stallAndClick = async ([stallMs, ...elements]) => {
    for (const end = performance.now() + stallMs; performance.now() < end; );
    for (const element of elements) await element.click();
  };
  await page.evaluate(stallAndClick, [ms, ...(await Promise.all(targets.map((target) => target.elementHandle())))]);
}
