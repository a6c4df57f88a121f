import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { serving } from "./web.js";
import { scratch, writeFiles } from "./world.js";

/** A server with one package for npm, one for pip and one repository for git, each called `greeting`. */
export async function registry(address) {
  const folder = scratch();
  writeFiles(folder, {
    "package/package.json": '{ "name": "greeting", "version": "1.0.0" }',
    "package/index.js": 'module.exports = "Not found, sorry";',
    "greeting.py": "TEXT = 'hello'",
    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeting-1.0.dist-info/RECORD": "",
  });
  const wheel = "greeting-1.0-py3-none-any.whl";
  const script = `tar czf greeting.tgz package && python3 -m zipfile -c ${wheel} greeting.py greeting-1.0.dist-info
    git init -q repository && git -C repository -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Hello
    git clone -q --bare repository greeting.git && git -C greeting.git update-server-info`;
  await execa("sh", ["-ec", script], { cwd: folder });

  const server = await serving(
    {
      "/greeting": (response) => {
        const version = { name: "greeting", version: "1.0.0", dist: { tarball: `${server.url}/greeting.tgz` } };
        response.end(JSON.stringify({ "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } }));
      },
      "/simple/greeting/": ["text/html", `<a href="/${wheel}">${wheel}</a>`],
      "*": (response, { url }) => {
        try {
          response.end(readFileSync(join(folder, new URL(url, server.url).pathname)));
        } catch {
          response.writeHead(404).end();
        }
      },
    },
    address,
  );
  return server;
}
