import { createRequire } from "node:module";
import { parentPort, workerData } from "node:worker_threads";
import { parseHTML } from "linkedom";
import Turndown from "turndown";

/* A worker thread that converts one page for markdown.ts, and then exits. */

// The plugin has no types.
const { gfm } = createRequire(import.meta.url)("@joplin/turndown-plugin-gfm") as { gfm: Turndown.Plugin };

const NOT_CONTENT = "script, style, noscript, template, svg, iframe, title, nav, [hidden]";

const { html, url } = workerData as { html: string; url: string };
// The parser adds no missing elements, so a page without a body element is wrapped in one.
const { document } = parseHTML(/<body[\s>]/i.test(html) ? html : `<html><body>${html}</body></html>`);
const title = document.querySelector("title")?.textContent?.trim();
for (const element of document.querySelectorAll(NOT_CONTENT)) element.remove();

for (const [selector, attribute] of [
  ["a[href]", "href"],
  ["img[src]", "src"],
] as const) {
  for (const element of document.querySelectorAll(selector)) {
    const target = element.getAttribute(attribute) ?? "";
    if (target.startsWith("data:") || !URL.canParse(target, url)) element.removeAttribute(attribute);
    else element.setAttribute(attribute, new URL(target, url).href);
  }
}

// Reader modes guess at the main article, and drop the lists of links and the code that documentation is made of.
const content = document.querySelector("main, [role=main]") ?? document.querySelector("body");
const converter = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" }).use(gfm);
// A backslash before each underscore would only mislead a reader who copies a name.
converter.escape = (text) => text;
converter.addRule("bare pre", {
  filter: (node) => node.nodeName === "PRE" && node.firstChild?.nodeName !== "CODE",
  replacement: (_content, node) => `\n\n\`\`\`\n${node.textContent?.trimEnd()}\n\`\`\`\n\n`,
});
const markdown = converter.turndown(content?.innerHTML ?? "") || "[The page has no text. It may need JavaScript.]";
parentPort?.postMessage(title ? `Title: ${title}\n\n${markdown}` : markdown);
