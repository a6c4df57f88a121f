import { join } from "node:path";
import axe from "axe-core";
import { execa } from "execa";
import { type Browser, chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { needs } from "./world.js";

const found = await execa("sh", ["-c", "command -v chromium chromium-browser google-chrome"], { reject: false });
export const [executablePath] = found.stdout.split("\n");
const SHOTS = process.env.LONGHAUL_TEST_SCREENSHOTS;

let launched: Promise<Browser> | undefined;

/** The tests of a file share one browser, and this ends it. */
export async function closeBrowser() {
  await (await launched)?.close();
  launched = undefined;
}

/**
 * A tab in real Chromium, in a profile of its own. The test fails if the page throws, breaks its own policy or calls
 * another address.
 */
export async function openTab(context, url, hash = "", settings = {}) {
  needs(context, executablePath, "Chromium");
  launched ??= chromium.launch({ executablePath, args: ["--disable-gpu"] });
  const browser = await launched;
  const profiles = [];
  const faults = [];
  onTestFinished(async ({ task }) => {
    if (task.result.state === "fail")
      for (const page of profiles.flatMap((profile) => profile.pages()))
        console.log(`${page.url()} showed:\n${await page.locator("body").ariaSnapshot()}`);
    await Promise.all(profiles.map((profile) => profile.close()));
    expect(faults).toEqual([]);
  });

  async function newProfile() {
    const profile = await browser.newContext({ viewport: { width: 1200, height: 800 }, locale: "en-GB", ...settings });
    profiles.push(profile);
    profile.setDefaultTimeout(90_000);
    profile.on("weberror", (error) => faults.push(error.error().message));
    profile.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    profile.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    return profile;
  }
  async function open(profile, address) {
    const page = await profile.newPage();
    await page.goto(address);
    return {
      ...handsOn(page),
      show: (thread, rest = "") => page.goto(`${url}/#/threads/${thread}/${rest}`),
      /** The same place, in a second tab of this browser. */
      secondTab: () => open(profile, page.url()),
      /** The same place, for someone who shares no storage with this tab. */
      elsewhere: async () => open(await newProfile(), page.url()),
    };
  }
  return open(await newProfile(), hash ? `${url}/#/${hash}` : url);
}

function handsOn(page) {
  const named = (role) => (name) => page.getByRole(role, { name, exact: true });
  return {
    page,
    field: named("textbox"),
    press: (name) => named("button")(name).last().click(),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    fill: (label, text) => named("textbox")(label).fill(text),
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    is: (condition) => page.locator(".heading .badge", { hasText: new RegExp(` ${condition}$`) }).waitFor(),
    /** Resolves once the page has asked for its thread twice more, and so has drawn a fresh answer. */
    async polls() {
      for (const _ of [1, 2]) await page.waitForResponse(/\/page\/threads\/[^/]+$/);
    },
    /** A field that is marked as wrong has the focus, and this is said at it. */
    async saysAt(label, text) {
      const field = named("textbox")(label).and(page.locator("[aria-invalid=true]:focus"));
      await page.locator(".field", { has: field }).getByRole("alert").getByText(text).waitFor();
    },
    /**
     * Nothing may stick out, and axe-core may find nothing serious, on a phone in the dark and wide in the light.
     * With LONGHAUL_TEST_SCREENSHOTS, that folder gets a picture of each.
     */
    async fits(name) {
      await page.waitForFunction(() => !document.body.textContent.includes("Loading…"));
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      for (const [width, colorScheme] of [
        [375, "dark"],
        [1200, "light"],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        if (SHOTS) {
          await page.waitForTimeout(500);
          await page.screenshot({ path: join(SHOTS, `${name}-${width}.png`), fullPage: true });
        }
        await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
        const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        const findings = serious.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
        );
        expect.soft(findings, `${name}, at ${width} pixels`).toEqual([]);
      }
    },
  };
}
