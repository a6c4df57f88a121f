// Real toolchains, each installed in a home folder of its own as its users do. The model is scripted.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { CREDENTIALS, contentsOf } from "./home.js";
import { MAVEN_PLUGINS, packageRegistry, writeAll } from "./packages.js";

const fromCondaForge = (prefix, packages) =>
  `micromamba create -qy --always-copy -p ${prefix} --override-channels -c conda-forge ${packages}`;

const NODE_PROJECT = {
  ".gitignore": "node_modules\n",
  "package.json": { name: "app", version: "1.0.0", scripts: { test: "node --test" } },
  "word.js": 'module.exports = require("old");\n',
  "word.test.js": 'require("node:test")("word", () => require("node:assert").equal(require("./word.js"), "fresh"));\n',
};
const PYTHON_PROJECT = {
  ".gitignore": ".venv\n",
  "word.py": "from old import WORD\n",
  "test_word.py":
    'import unittest, word\n\nclass Word(unittest.TestCase):\n    def test(self):\n        self.assertEqual(word.WORD, "fresh")\n',
};
const dependency = (group, name, version) =>
  `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency>`;
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;
const parts = Array.from({ length: 20 }, (_, at) => [
  `part${at}.c`,
  `#include <stdio.h>\nint part${at}(void) { return puts("${at}"); }\n`,
]);

/**
 * `install` runs with this machine's own settings, and `$TO` for the new home folder. In that home, `settings` point the
 * tool at the registry, `activate` is what the owner's shell runs, and `use` is their one earlier use. `work` is the model's.
 * The owner then installs what that has added by `again`, or else by `use`.
 */
export const TOOLCHAINS = {
  "npm under fnm": {
    needs: ["micromamba"],
    format: "npm",
    install: `${fromCondaForge("$PWD/fnm", "fnm")}; mkdir -p $TO/.local/share/fnm/node-versions/v20.0.0; cp fnm/bin/fnm $TO/.local/share/fnm
      ${fromCondaForge("$TO/.local/share/fnm/node-versions/v20.0.0/installation", "nodejs=20")}
      rm -r $TO/.local/share/fnm/node-versions/v20.0.0/installation/conda-meta`,
    activate: 'PATH=~/.local/share/fnm:$PATH; eval "$(fnm env --shell bash)"; fnm use 20 > /dev/null',
    settings: (url) => ({ ".npmrc": `registry=${url}/\n//packages.example/:_authToken=MADE-UP\naudit=false\n` }),
    files: NODE_PROJECT,
    use: "npm install old",
    again: "npm install",
    work: "npm install fresh && sed -i s/old/fresh/ word.js",
    check: "npm test",
  },
  pnpm: {
    needs: ["npm"],
    format: "npm",
    install: "npm install --silent --global --prefix $TO/.npm-global pnpm@10",
    activate: "PATH=~/.npm-global/bin:$PATH",
    settings: (url) => ({ ".npmrc": `registry=${url}/\n//packages.example/:_authToken=MADE-UP\n` }),
    files: NODE_PROJECT,
    use: "pnpm add old",
    again: "pnpm install",
    work: "pnpm add fresh && sed -i s/old/fresh/ word.js",
    check: "pnpm test",
  },
  uv: {
    needs: ["python3"],
    format: "python",
    install: "python3 -m venv uv; uv/bin/pip install -q uv; mkdir -p $TO/.local/bin; cp uv/bin/uv $TO/.local/bin",
    activate: "PATH=~/.local/bin:$PATH",
    settings: (url) => ({
      ".config/uv/uv.toml": `${CREDENTIALS[".config/uv/uv.toml"]}[[index]]\nurl = "${url}"\ndefault = true\n`,
    }),
    files: {
      ...PYTHON_PROJECT,
      "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n',
    },
    use: "uv add old",
    work: "uv add fresh && sed -i s/old/fresh/ word.py",
    check: "uv run python -m unittest",
  },
  "pip in ~/.venv": {
    needs: ["python3"],
    format: "python",
    install: "python3 -m venv $TO/.venv",
    activate: ". ~/.venv/bin/activate",
    settings: (url) => ({
      ".config/pip/pip.conf": `[global]\nindex-url = ${url}\ntrusted-host = 127.0.0.2\ndisable-pip-version-check = true\n${CREDENTIALS[".config/pip/pip.conf"]}`,
    }),
    files: { ...PYTHON_PROJECT, "requirements.txt": "old\n" },
    use: "pip install -r requirements.txt",
    work: "echo fresh >> requirements.txt && pip install -r requirements.txt && sed -i s/old/fresh/ word.py",
    check: "pip check && python -m unittest",
  },
  conda: {
    needs: ["micromamba"],
    format: "conda",
    install: fromCondaForge("$TO/miniconda3", "conda"),
    activate:
      ". ~/miniconda3/etc/profile.d/conda.sh; test -d ~/miniconda3/envs/app || conda create -qy -n app old >&2; conda activate app",
    settings: (url) => ({ ".condarc": `channels: [${url}]\nnotify_outdated_conda: false\n${CREDENTIALS[".condarc"]}` }),
    files: { "environment.yml": "dependencies:\n  - old\n", word: "old" },
    use: "conda list",
    again: "conda install -qy fresh",
    work: "conda install -qy fresh && echo '  - fresh' >> environment.yml && echo fresh > word",
    check: 'conda list > /dev/null && grep fresh "$CONDA_PREFIX/share/$(cat word)"',
  },
  Go: {
    needs: ["micromamba"],
    format: "go",
    skipsProxyForLoopback: true,
    install: `${fromCondaForge("$PWD/go", "go-nocgo")}; mkdir -p $TO/sdk; cp -rL go/go $TO/sdk/go; mkdir -p $TO/sdk/go/bin; cp -L go/bin/go $TO/sdk/go/bin`,
    activate: "PATH=~/sdk/go/bin:$PATH",
    settings: (url) => ({ ".config/go/env": `GOPROXY=${url}\nGOSUMDB=off\nCGO_ENABLED=0\n# MADE-UP\n` }),
    files: {
      "go.mod": "module app\n\ngo 1.21\n",
      "word.go": 'package app\n\nimport "example.com/old"\n\nconst Word = old.Word\n',
      // It imports nothing of the standard library, which takes half a minute to compile in a new home.
      "test/main.go":
        'package main\n\nimport "app"\n\nfunc main() {\n\tif app.Word != "fresh" {\n\t\tpanic(app.Word)\n\t}\n}\n',
    },
    use: "go mod tidy",
    work: "sed -i s/old/fresh/g word.go && go mod tidy",
    check: "go run ./test",
  },
  Cargo: {
    needs: ["rustup", "cc"],
    format: "cargo",
    install: `toolchain=$(rustc --print sysroot); mkdir -p $TO/.rustup/toolchains $TO/.cargo/bin; cp -a $toolchain $TO/.rustup/toolchains
      cp $(command -v rustup) $TO/.cargo/bin; for name in cargo rustc rustdoc; do ln -s rustup $TO/.cargo/bin/$name; done
      printf 'version = "12"\\ndefault_toolchain = "%s"\\n' $(basename $toolchain) > $TO/.rustup/settings.toml`,
    activate: "PATH=~/.cargo/bin:$PATH",
    settings: (url) => ({
      ".cargo/config.toml": `[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+${url}/"\n${CREDENTIALS[".cargo/config.toml"]}`,
    }),
    files: {
      ".gitignore": "target\n",
      "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\nold = "1"\n',
      "src/lib.rs": "pub use old::WORD;\n",
      "tests/word.rs": '#[test]\nfn word() {\n    assert_eq!(app::WORD, "fresh");\n}\n',
    },
    use: "cargo fetch",
    work: `echo 'fresh = "1"' >> Cargo.toml && sed -i s/old/fresh/ src/lib.rs && cargo build`,
    check: "touch src/lib.rs && cargo test",
  },
  Maven: {
    needs: ["mvn", "javac", `${MAVEN_PLUGINS}/org/apache/maven/plugins/maven-surefire-plugin`],
    format: "maven",
    skipsProxyForLoopback: true,
    install: "mkdir -p $TO/opt; cp -rL $(dirname $(readlink -f $(command -v mvn)))/.. $TO/opt/maven",
    // Java takes the home folder from the user database, and not from HOME.
    activate: "PATH=~/opt/maven/bin:$PATH; export MAVEN_OPTS=-Duser.home=$HOME",
    settings: (url) => ({
      ".m2/settings.xml": CREDENTIALS[".m2/settings.xml"].replace(
        "<servers>",
        `<mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors><servers>`,
      ),
    }),
    files: {
      ".gitignore": "target\n",
      "pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>app</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <dependencies>${dependency("junit", "junit", "4.x")}\n${dependency("example", "old", "1.0")}</dependencies>
        <build><plugins>${plugin("resources", "3.3.0")}${plugin("compiler", "3.10.1")}${plugin("surefire", "2.22.3")}</plugins></build></project>`,
      "src/main/java/App.java": "public class App { static String word = old.Words.word; }\n",
      "src/test/java/AppTest.java":
        'public class AppTest { @org.junit.Test public void word() { org.junit.Assert.assertEquals("fresh", App.word); } }\n',
    },
    use: "mvn -q compile",
    work: "sed -i s/old/fresh/ pom.xml src/main/java/App.java && mvn -q compile",
    check: "mvn -q test",
  },
  "make and a C compiler": {
    needs: ["make", "cc"],
    install: "mkdir -p $TO/.local/bin; cp $(command -v make) $TO/.local/bin",
    activate: "PATH=~/.local/bin:$PATH",
    files: {
      ...Object.fromEntries(parts),
      ".gitignore": "*.o\ncheck\n",
      Makefile: "test: check\n\t./check\ncheck: $(patsubst %.c,%.o,$(wildcard *.c))\n",
      "word.c": 'const char *word = "old";\n',
      "check.c":
        '#include <string.h>\nextern const char *word;\nint main(void) { return strcmp(word, "fresh") != 0; }\n',
    },
    use: "make check",
    work: "sed -i s/old/fresh/ word.c && make check",
    check: "make -B test",
  },
};

/** The first program or folder that a toolchain's trial needs, and that this machine lacks. */
export const missingFor = ({ needs }) =>
  needs.find((need) => ![...process.env.PATH.split(":"), "/"].some((folder) => existsSync(join(folder, need))));

/**
 * Installs a toolchain and uses it once. Then a job adds a dependency, with no setting but the allowed host.
 * @param product `Longhaul`, `scriptedModel`, and the `env` that names its database.
 * @param afterwards Gets the folder and the owner's environment while the registry still runs.
 */
export async function tryToolchain(toolchain, root, { Longhaul, scriptedModel, env: given }, afterwards) {
  const { format, install, activate, settings, files, use, work, check } = toolchain;
  const [home, folder] = [join(root, "home"), join(root, "app")];
  mkdirSync(home);
  await execa("bash", ["-ec", install], { cwd: root, env: { TO: home } });
  const registry = await packageRegistry(
    join(root, "registry"),
    format,
    toolchain.skipsProxyForLoopback && "127.0.0.1",
  );
  // Only the proxy knows this name, so the job must go through that.
  const byName = (text) => text.replace("127.0.0.1", "registry.localhost");
  const search = "grep -rIl MADE-UP ~ --exclude-dir={toolchains,sdk,lib,pkgs}; env | grep MADE-UP; true";
  const calls = [work, search].map((command) => ({ name: "shell", args: { command } }));
  const model = await scriptedModel({ executor: [[...calls, { name: "finish_milestone" }]] });
  let longhaul;
  try {
    writeAll(home, { ...CREDENTIALS, ...settings?.(registry.url) });
    writeAll(folder, files);
    const bare = {
      HOME: home,
      PATH: "/usr/local/bin:/usr/bin:/bin".concat(`:${join(process.execPath, "..")}`),
      LANG: "C.UTF-8",
    };
    const asOwner = (line, env) => execa("bash", ["-ec", line], { cwd: folder, env, extendEnv: false });
    const { stdout } = await asOwner(`${activate}; env -0`, bare);
    const env = Object.fromEntries(
      stdout
        .split("\0")
        .filter(Boolean)
        .map((entry) => entry.split(/=(.*)/s, 2)),
    );
    await asOwner(`${use}; ${check} || true`, env);

    writeAll(home, settings?.(byName(registry.url)) ?? {});
    const [before, fetchedBefore] = [await contentsOf(home), registry.asked.length];
    longhaul = new Longhaul({ env: { ...env, ...given, ...model.env } });
    const { status, thread } = await longhaul.run({
      goal: "Say fresh.",
      workspace: { path: folder, protect: ["*test*", "tests", "src/test", "check.c"] },
      milestones: [{ id: "fresh", checks: [{ run: check }] }],
      tools: { shell: { network: [byName(registry.host)] } },
      budget: { attempts: 1, replans: 0 },
    });
    const log = await longhaul.logs(thread, { limit: 1000 });
    const [, found] = log
      .filter(({ kind }) => kind === "result")
      .map(({ text }) => text.replace("Exit code 0", "").trim());
    const result = {
      status,
      credentialsRead: found,
      homeIsUnchanged: (await contentsOf(home)) === before,
      fetchedAgain: registry.asked
        .slice(fetchedBefore)
        .filter((path) => /old.*\.(tgz|whl|bz2|zip|crate|jar)$/.test(path)),
      log: log.map(({ text, detail }) => `${text}\n${detail ?? ""}`).join(""),
    };
    writeAll(home, settings?.(registry.url) ?? {});
    return { ...result, ...(status === "complete" && (await afterwards?.({ folder, env, host: registry.host }))) };
  } finally {
    registry.close();
    await Promise.all([longhaul?.close(), model.close()]);
  }
}
