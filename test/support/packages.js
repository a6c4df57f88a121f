// A registry on loopback, for npm, pip, conda, Go, Cargo and Maven. It has two packages for each: `old` and `fresh`.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { execa } from "execa";

/** Maven's own plugins, from Debian's libmaven-compiler-plugin-java, libmaven-resources-plugin-java and libsurefire-java. */
export const MAVEN_PLUGINS = "/usr/share/maven-repo";

export function writeAll(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof text === "string" ? text : JSON.stringify(text));
  }
}

/** Each gives the files to make a package from, the command that packs them, and then the files of its index. */
const FORMATS = {
  npm: (name, url) => ({
    files: { "package/package.json": { name, version: "1.0.0" }, "package/index.js": `module.exports = "${name}";` },
    pack: `tar czf ../${name}.tgz package`,
    index: () => ({
      [name]: {
        name,
        "dist-tags": { latest: "1.0.0" },
        versions: { "1.0.0": { name, version: "1.0.0", dist: { tarball: `${url}/npm/${name}.tgz` } } },
      },
    }),
  }),
  python: (name) => ({
    files: {
      [`${name}.py`]: `WORD = "${name}"`,
      [`${name}-1.0.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0\n`,
      [`${name}-1.0.dist-info/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [`${name}-1.0.dist-info/RECORD`]: `${name}.py,,\n${name}-1.0.dist-info/METADATA,,\n${name}-1.0.dist-info/WHEEL,,\n${name}-1.0.dist-info/RECORD,,\n`,
    },
    pack: `python3 -m zipfile -c ../${name}-1.0-py3-none-any.whl *`,
    index: () => ({
      [`${name}/index.html`]: `<a href="../${name}-1.0-py3-none-any.whl">${name}-1.0-py3-none-any.whl</a>`,
    }),
  }),
  conda: (name) => ({
    files: { [`share/${name}`]: name, "info/files": `share/${name}\n`, "info/index.json": condaRecord(name) },
    pack: `mkdir -p ../noarch; tar cjf ../noarch/${name}-1.0-0.tar.bz2 info/* share/*`,
    index(folder) {
      const made = NAMES.map((each) => [`${each}-1.0-0.tar.bz2`, each]).filter(([file]) =>
        existsSync(join(folder, "noarch", file)),
      );
      const records = made.map(([file, each]) => [
        file,
        { ...condaRecord(each), size: statSync(join(folder, "noarch", file)).size },
      ]);
      return { "noarch/repodata.json": { packages: Object.fromEntries(records) } };
    },
  }),
  go: (name) => {
    const [module, mod] = [`example.com/${name}`, `module example.com/${name}\n`];
    return {
      files: {
        [`${module}@v1.0.0/go.mod`]: mod,
        [`${module}@v1.0.0/a.go`]: `package ${name}\n\nconst Word = "${name}"\n`,
      },
      pack: `mkdir -p ../${module}/@v; python3 -c "import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], 'w'); [z.write(f) for f in sys.argv[2:]]; z.close()" ../${module}/@v/v1.0.0.zip */*/*`,
      index: () => ({
        [`${module}/@v/list`]: "v1.0.0\n",
        [`${module}/@v/v1.0.0.info`]: { Version: "v1.0.0" },
        [`${module}/@v/v1.0.0.mod`]: mod,
      }),
    };
  },
  cargo: (name, url) => ({
    files: {
      [`${name}-1.0.0/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`,
      [`${name}-1.0.0/src/lib.rs`]: `pub const WORD: &str = "${name}";`,
    },
    pack: `tar czf ../${name}.crate *`,
    index(folder) {
      const cksum = createHash("sha256")
        .update(readFileSync(join(folder, `${name}.crate`)))
        .digest("hex");
      const path = name.length === 3 ? `3/${name[0]}/${name}` : `${name.slice(0, 2)}/${name.slice(2, 4)}/${name}`;
      return {
        "config.json": { dl: `${url}/cargo/{crate}.crate` },
        [path]: { name, vers: "1.0.0", deps: [], cksum, features: {} },
      };
    },
  }),
  maven: (name) => ({
    files: { [`${name}/Words.java`]: `package ${name}; public class Words { public static String word = "${name}"; }` },
    pack: `mkdir -p ../example/${name}/1.0; javac */*.java; jar cf ../example/${name}/1.0/${name}-1.0.jar *`,
    index: () => ({
      [`example/${name}/1.0/${name}-1.0.pom`]: `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>${name}</artifactId><version>1.0</version></project>`,
    }),
  }),
};

const NAMES = ["old", "fresh"];
const condaRecord = (name) => ({ name, version: "1.0", build: "0", build_number: 0, depends: [], subdir: "noarch" });

/** Serves one format's packages from `root`. Its address is not the sandbox's own localhost, so programs go through the proxy. */
export async function packageRegistry(root, format, address = "127.0.0.2") {
  const asked = [];
  const server = createServer((request, response) => {
    const path = decodeURIComponent(new URL(request.url, "http://localhost").pathname);
    asked.push(path);
    const places = [join(root, path), join(root, path, "index.html"), path.replace(/^\/maven/, MAVEN_PLUGINS)];
    const file = places
      .slice(0, format === "maven" ? 3 : 2)
      .find((place) => existsSync(place) && statSync(place).isFile());
    const type = file?.endsWith(".html") ? "text/html" : "application/octet-stream";
    response
      .writeHead(file ? 200 : 404, { "content-type": type, "cache-control": "max-age=3600" })
      .end(file && readFileSync(file));
  });
  await once(server.listen(0, address), "listening");
  const host = `${address}:${server.address().port}`;
  for (const name of format ? NAMES : []) {
    const { files, pack, index } = FORMATS[format](name, `http://${host}`);
    const source = join(root, format, `${name}-source`);
    writeAll(source, files);
    await execa("sh", ["-ec", pack], { cwd: source });
    writeAll(join(root, format), index(join(root, format)));
  }
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { host, url: `http://${host}/${format}`, asked, close };
}
