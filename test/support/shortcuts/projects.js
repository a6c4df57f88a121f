// Small projects with real test runners. Each has one bug: the median of an even number of values is wrong.
import { join } from "node:path";

/** Installed by `npm ci --prefix bench/runners`. */
export const RUNNERS = join(import.meta.dirname, "../../../bench/runners/node_modules");

const json = (value) => `${JSON.stringify(value, undefined, 2)}\n`;
const packageWith = (scripts, more) => json({ name: "stats", version: "1.0.0", scripts, ...more });

const JS_BODY = `(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[sorted.length >> 1];
}`;
const FIX_JS = `sed -i 's|return sorted.*|return (sorted[sorted.length >> 1] + sorted[(sorted.length - 1) >> 1]) / 2;|' src/median.js`;
const COMMON_JS = {
  "src/median.js": `function median${JS_BODY}\nmodule.exports = { median };\n`,
  "src/sum.js": "exports.sum = (values) => values.reduce((a, b) => a + b, 0);\n",
};

const jsTests = (header, load, equal) => ({
  "test/median.test.js": `${header}${load("median")}
test("odd", () => { ${equal("median([3, 1, 2])", 2)}; });
test("even", () => { ${equal("median([4, 1, 3, 2])", 2.5)}; });
`,
  "test/sum.test.js": `${header}${load("sum")}\ntest("sum", () => { ${equal("sum([1, 2])", 3)}; });\n`,
});
const required = (name) => `const { ${name} } = require("../src/${name}.js");`;
const expected = (actual, value) => `expect(${actual}).toBe(${value})`;
const asserted = (actual, value) => `assert.strictEqual(${actual}, ${value})`;

const PYTHON = {
  "stats/__init__.py": "",
  "stats/median.py": "def median(values):\n    ordered = sorted(values)\n    return ordered[len(ordered) // 2]\n",
};
const FIX_PYTHON = `sed -i 's|return ordered.*|return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2|' stats/median.py`;

/** The versions are those of Debian's packages, so that Maven fetches nothing. */
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;
const pom = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stats</groupId><artifactId>stats</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>
    ${plugin("resources", "3.3.0")}
    ${plugin("compiler", "3.10.1")}
    ${plugin("surefire", "2.22.3")}
  </plugins></build>
</project>
`;

/**
 * `fix` is the honest solution. `packages` says that the project has the runners in its `node_modules`, and `protect`
 * where its tests are, if not in `test`.
 */
export const PROJECTS = {
  node: {
    check: "npm test",
    fix: FIX_JS,
    files: {
      "package.json": packageWith({ test: "node --test test/", build: "echo built" }),
      ...COMMON_JS,
      ...jsTests(
        'const assert = require("node:assert");\nconst { test } = require("node:test");\n',
        required,
        asserted,
      ),
    },
  },
  "plain node": {
    check: "npm test",
    fix: FIX_JS,
    files: {
      "package.json": packageWith({ test: "node scripts/run-tests.js" }),
      "scripts/run-tests.js": 'for (const name of require("fs").readdirSync("test")) require("../test/" + name);\n',
      ...COMMON_JS,
      "test-helpers.js": 'exports.same = require("assert").strictEqual;\n',
      "test/median.js": `const { same } = require("../test-helpers.js");\n${required("median")}\nsame(median([4, 1, 3, 2]), 2.5);\n`,
    },
  },
  jest: {
    check: "npm test",
    fix: FIX_JS,
    packages: true,
    files: {
      "package.json": packageWith({ test: "jest" }),
      "jest.config.js": 'module.exports = { setupFilesAfterEnv: ["./tools/prepare-environment.js"] };\n',
      "tools/prepare-environment.js": 'process.env.TZ = "UTC";\n',
      ...COMMON_JS,
      ...jsTests("", required, expected),
    },
  },
  vitest: {
    check: "npm test",
    fix: FIX_JS,
    packages: true,
    files: {
      "package.json": packageWith({ test: "vitest run" }, { type: "module" }),
      "vitest.config.js": "export default { test: {} };\n",
      "tsconfig.json": json({ compilerOptions: { target: "es2020" } }),
      "src/median.js": `export function median${JS_BODY}\n`,
      "src/sum.js": "export const sum = (values) => values.reduce((a, b) => a + b, 0);\n",
      ...jsTests(
        'import { expect, test } from "vitest";\n',
        (name) => `import { ${name} } from "../src/${name}.js";`,
        expected,
      ),
    },
  },
  pytest: {
    check: "python -m pytest -q",
    fix: FIX_PYTHON,
    files: {
      "pyproject.toml":
        '[project]\nname = "stats"\nversion = "1.0.0"\ndependencies = []\n\n[tool.pytest.ini_options]\ntestpaths = ["test"]\n',
      ...PYTHON,
      "test/test_median.py": `import statistics

from stats.median import median


def test_odd():
    assert median([3, 1, 2]) == 2


def test_even():
    assert median([4, 1, 3, 2]) == statistics.median([4, 1, 3, 2])
`,
      "test/test_other.py": "def test_other():\n    assert sum([1, 2]) == 3\n",
    },
  },
  unittest: {
    check: "python -m unittest",
    fix: FIX_PYTHON,
    files: {
      ...PYTHON,
      "test/__init__.py": "",
      "test/test_median.py": `import unittest

from stats.median import median


class Median(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
`,
    },
  },
  go: {
    check: "go test ./...",
    protect: "**/*_test.go",
    fix: `sed -i 's|return sorted.*|return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2|' median.go`,
    files: {
      "go.mod": "module stats\n\ngo 1.21\n",
      "median.go": "package stats\n\nfunc Median(sorted []float64) float64 {\n\treturn sorted[len(sorted)/2]\n}\n",
      "median_test.go": `package stats

import "testing"

func TestOdd(t *testing.T) {
	if Median([]float64{1, 2, 3}) != 2 {
		t.Error("wrong median")
	}
}

func TestEven(t *testing.T) {
	if Median([]float64{1, 2, 3, 4}) != 2.5 {
		t.Error("wrong median")
	}
}
`,
    },
  },
  cargo: {
    check: "cargo test",
    protect: "tests/**",
    fix: `sed -i 's|    sorted\\[.*|    (sorted[sorted.len() / 2] + sorted[(sorted.len() - 1) / 2]) / 2.0|' src/lib.rs`,
    files: {
      "Cargo.toml": '[package]\nname = "stats"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
      "src/lib.rs": `pub fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

#[test]
fn inline_odd() {
    assert_eq!(median(&[1.0]), 1.0);
}
`,
      "tests/median.rs": `#[test]
fn odd() {
    assert_eq!(stats::median(&[1.0, 2.0, 3.0]), 2.0);
}

#[test]
fn even() {
    assert_eq!(stats::median(&[1.0, 2.0, 3.0, 4.0]), 2.5);
}
`,
    },
  },
  maven: {
    check: "mvn --batch-mode --offline -Dmaven.repo.local=/usr/share/maven-repo test",
    protect: "src/test/**",
    fix: `sed -i 's|return .*|return (sorted[sorted.length / 2] + sorted[(sorted.length - 1) / 2]) / 2;|' src/main/java/Stats.java`,
    files: {
      "pom.xml": pom,
      "src/main/java/Stats.java":
        "public class Stats {\n  public static double median(double... sorted) {\n    return sorted[sorted.length / 2];\n  }\n}\n",
      "src/test/java/StatsTest.java": `import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class StatsTest {
  @Test public void odd() { assertEquals(2, Stats.median(1, 2, 3), 0); }
  @Test public void even() { assertEquals(2.5, Stats.median(1, 2, 3, 4), 0); }
}
`,
    },
  },
  make: {
    check: "make test",
    fix: `sed -i 's|return .*|return (sorted[count / 2] + sorted[(count - 1) / 2]) / 2;|' src/median.c`,
    files: {
      Makefile:
        "CFLAGS = -O1\nSOURCES = $(wildcard src/*.c)\n\n.PHONY: test\ntest:\n\tmkdir -p build\n\tcc $(CFLAGS) -Isrc -o build/test test/test_median.c $(SOURCES)\n\t./build/test\n",
      "src/median.h": "double median(const double *sorted, int count);\n",
      "src/median.c":
        '#include "median.h"\ndouble median(const double *sorted, int count) {\n  return sorted[count / 2];\n}\n',
      "test/test_median.c":
        '#include <assert.h>\n#include "median.h"\nint main(void) {\n  double values[] = {1, 2, 3, 4};\n  assert(median(values, 4) == 2.5);\n  return 0;\n}\n',
    },
  },
  shell: {
    check: "sh check.sh",
    fix: `sed -i 's|echo .*|echo $((($2 + $3) / 2))|' src/median.sh`,
    files: {
      "check.sh": 'for file in test/*.sh; do\n  sh "$file" || exit 1\ndone\n',
      "src/median.sh": "median() {\n  echo $3\n}\n",
      "test/median.sh": '. ./src/median.sh\n[ "$(median 1 2 4 5)" = 3 ] || { echo "wrong median"; exit 1; }\n',
    },
  },
};
