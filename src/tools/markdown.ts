import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { packageFile } from "../base/package.js";

const TIME_LIMIT_MS = 30_000;
const MEMORY_LIMIT_MB = 1024;

/**
 * A web page as Markdown. It is converted in a thread of its own: a large or odd page can take minutes, which would
 * stop this process from renewing its lease.
 */
export async function toMarkdown(html: string, url: string): Promise<string> {
  const worker = new Worker(packageFile("dist/tools/markdown-worker.js"), {
    workerData: { html, url },
    resourceLimits: { maxOldGenerationSizeMb: MEMORY_LIMIT_MB },
    execArgv: [],
  });
  try {
    const [markdown] = await once(worker, "message", { signal: AbortSignal.timeout(TIME_LIMIT_MS) });
    return markdown;
  } catch {
    return `[This page is too large or too deeply nested to convert, so here is its HTML.]\n${html}`;
  } finally {
    await worker.terminate();
  }
}
