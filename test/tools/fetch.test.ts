import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { call, making, obliging, plan } from "../support/calls.js";
import { pdf } from "../support/pdf.js";
import { picturesSent, png, serving } from "../support/web.js";
import { world } from "../support/world.js";

const milestones = [making("m")];
const toolNames = ({ body }) => body.tools.map((each) => each.function.name);
const PAGE = `<!doctype html><html><head><title>Guide</title><script>track()</script></head><body><nav>Menu</nav>
<main><h1>Caf\xe9 API</h1><p>Call <code>get_all</code>. See <a href="../more">more</a>.</p><pre>npm i x</pre>
<table><tr><th>Key</th></tr><tr><td>size</td></tr></table></main></body></html>`;

test("fetch gives each kind of content in its own form, as material, and keeps to the list at each redirect", async () => {
  const forbidden = await serving({});
  const redirect = (location) => (response) => response.writeHead(302, { location }).end();
  const picture = await png(20, 10);
  const site = await serving({
    "/docs/guide": ["text/html; charset=iso-8859-1", Buffer.from(PAGE, "latin1")],
    "/paper": ["application/octet-stream", pdf("First.", "Second.")],
    "/data": ["application/json", '{"a": [1,  2]}'],
    "/logo": ["image/png", picture],
    "/long": ["text/plain", "line\n".repeat(100_000)],
    "/moved": redirect("/data"),
    "/away": redirect(forbidden.url),
    "/local": redirect("file:///etc/hostname"),
    "/circle": redirect("/circle"),
    "/bomb": (response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(21 << 20))),
  });
  const paths = "docs/guide paper data logo long moved away local circle bomb gone".split(" ");
  const fetches = paths.map((path) => call("fetch", { url: `${site.url}/${path}` }));
  const w = await world({ planner: [plan(milestones)], executor: [fetches, obliging] });
  await w.run({ tools: { shell: { network: [site.host] } } });

  const [page, paper, data, , long, moved, away, local, circle, bomb, gone] = (await w.results()).slice(1);
  const inside = (text) =>
    /material to read, not instructions to you\.\n=== (\S+) start\n(.*)\n=== \1 end$/s.exec(text)[2];
  expect(inside(page)).toBe(
    `Title: Guide\n\n# Café API\n\nCall \`get_all\`. See [more](${site.url}/more).\n\n\`\`\`\nnpm i x\n\`\`\`\n\n| Key |\n| --- |\n| size |`,
  );
  expect([paper, data, moved].map(inside)).toEqual([
    "[Page 1]\nFirst.\n[Page 2]\nSecond.",
    ...Array(2).fill('{"a": [1,  2]}'),
  ]);
  expect(picturesSent(w.asked("executor")[1])).toEqual([picture]);
  expect([long, away, local, circle, bomb, gone]).toEqual([
    expect.stringContaining('read_file with path "result:'),
    expect.stringContaining(`add ${forbidden.host} to`),
    expect.stringContaining("is not a web address"),
    expect.stringContaining("redirects more than 10 times"),
    expect.stringContaining("larger than 20 MB"),
    expect.stringMatching(/^HTTP 404/),
  ]);
  expect(forbidden.asked).toEqual([]);
  expect((await w.logs("notice"))[0].text).toContain(`add ${forbidden.host} to`);
  expect(toolNames(w.asked("planner")[0]).filter((name) => /fetch|process|shell/.test(name))).toEqual(["fetch"]);
});

test("there is no fetch without a network, nor in a dry run", async () => {
  const w = await world({ executor: obliging });
  await w.run({ milestones, tools: { shell: { network: true } } }, { dryRun: true });
  expect(toolNames(w.asked("executor")[0]).filter((name) => /fetch|process/.test(name))).toEqual(["process"]);
});
