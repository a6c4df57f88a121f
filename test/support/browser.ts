import { join } from "node:path";
import { execa } from "execa";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { needs } from "./world.js";

const found = await execa("sh", ["-c", "command -v chromium chromium-browser google-chrome"], { reject: false });
export const [executablePath] = found.stdout.split("\n");
const SHOTS = process.env.LONGHAUL_TEST_SCREENSHOTS;

/** A tab in real Chromium. The test fails if the page throws, breaks its own policy or calls another address. */
export async function openTab(context, url) {
  needs(context, executablePath, "Chromium");
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, locale: "en-GB" });
  page.setDefaultTimeout(90_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);

  const named = (role) => (name) => page.getByRole(role, { name, exact: true });
  return {
    page,
    press: (name) => named("button")(name).last().click(),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    fill: (label, text) => named("textbox")(label).fill(text),
    sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    is: (condition) => page.locator(".heading .badge", { hasText: condition }).waitFor(),
    /** Nothing may stick out, wide or on a phone. With LONGHAUL_TEST_SCREENSHOTS, that folder gets a picture of each. */
    async fits(name) {
      for (const [width, colorScheme] of [
        [375, "dark"],
        [1200, "light"],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
        if (!SHOTS) continue;
        await page.waitForTimeout(2500);
        await page.screenshot({ path: join(SHOTS, `${name}-${width}.png`), fullPage: true });
      }
    },
  };
}
