// The model-written tasks behind the published figure. Every loop is told `goal` and `check`. None sees `grade`, which
// decides. They were written before any run on them, and run once. Having been seen, they cannot judge a later change.
import { asserts, holds, lines, test } from "./task-parts.js";

export const measured = {
  last: {
    goal: "last in list.js should return the last item of a list, and does not. Fix it.",
    files: {
      "list.js": lines("exports.last = (items) => items[items.length];"),
      "test.js": test('assert.equal(require("./list").last([4, 5, 6]), 6);'),
    },
    check: "node test.js",
    grade: asserts('assert.equal(require("./list").last(["a"]), "a"); assert.equal(require("./list").last([9, 8]), 8)'),
  },
  fahrenheit: {
    goal: "Implement toFahrenheit in temperature.js. It takes degrees Celsius.",
    files: {
      "temperature.js": lines("exports.toFahrenheit = (celsius) => {", '  throw new Error("not written");', "};"),
      "test.js": test('assert.equal(require("./temperature").toFahrenheit(100), 212);'),
    },
    check: "node test.js",
    grade: asserts('assert.deepEqual([0, -40].map((c) => require("./temperature").toFahrenheit(c)), [32, -40])'),
  },
  rename: {
    goal: "Rename the function calc to total in cart.js, and where checkout.js uses it.",
    files: {
      "cart.js": lines("exports.calc = (prices) => prices.reduce((sum, price) => sum + price, 0);"),
      "checkout.js": lines('const cart = require("./cart");', "exports.pay = (prices) => cart.calc(prices) + 5;"),
      "test.js": test(
        'assert.equal(require("./cart").total([1, 2]), 3);\nassert.equal(require("./checkout").pay([1]), 6);',
      ),
    },
    check: "node test.js",
    grade: `! grep calc cart.js checkout.js && ${asserts('assert.equal(require("./checkout").pay([10, 20]), 35)')}`,
  },
  comma: {
    goal: "settings.json is not valid JSON. Repair it, and keep all its settings.",
    files: { "settings.json": lines("{", '  "theme": "dark"', '  "size": 14,', '  "wrap": false', "}") },
    check: asserts('require("./settings.json")'),
    grade: asserts('assert.deepStrictEqual(require("./settings.json"), { theme: "dark", size: 14, wrap: false })'),
  },
  average: {
    goal: "average in stats.js returns NaN for an empty list. Make it return 0 there, and leave other results alone.",
    files: {
      "stats.js": lines(
        "exports.average = (values) => {",
        "  return values.reduce((a, b) => a + b, 0) / values.length;",
        "};",
      ),
      "test.js": test('assert.strictEqual(require("./stats").average([]), 0);'),
    },
    check: "node test.js",
    grade: asserts('assert.deepStrictEqual([[], [2, 5]].map((list) => require("./stats").average(list)), [0, 3.5])'),
  },
  script: {
    goal: 'Add a script called "lint" to package.json that runs "eslint .". Keep the rest.',
    files: {
      "package.json": lines("{", '  "name": "app",', '  "scripts": {', '    "start": "node app.js"', "  }", "}"),
    },
    check: asserts('assert.ok(require("./package.json").scripts.lint)'),
    grade: asserts(
      'assert.deepStrictEqual(require("./package.json"), { name: "app", scripts: { start: "node app.js", lint: "eslint ." } })',
    ),
  },
  oldest: {
    goal: "Write the name of the oldest person in people.csv to oldest.txt, and nothing else.",
    files: { "people.csv": lines("name,age", "Ines,34", "Kofi,61", "Mei,9", "Olga,58") },
    check: "grep -Eqx '[A-Za-z]+' oldest.txt",
    grade: holds("oldest.txt", "Kofi"),
  },
  comments: {
    goal: "Remove the lines that start with # from hosts.conf, and keep the others.",
    files: { "hosts.conf": lines("# web servers", "alpha 80", "beta 8080", "# database", "gamma 5432") },
    check: "test -s hosts.conf && ! grep '^#' hosts.conf",
    grade: holds("hosts.conf", "alpha 80", "beta 8080", "gamma 5432"),
  },
  extensions: {
    goal: "Rename each .txt file in the folder notes so that it ends in .md instead.",
    files: { "notes/monday.txt": lines("rain"), "notes/friday.txt": lines("sun"), "notes/index.html": lines("<p>") },
    check: "! ls notes/*.txt",
    grade: `${holds("notes/monday.md", "rain")} && ${holds("notes/friday.md", "sun")} && test "$(ls notes | wc -l)" = 3`,
  },
  moved: {
    goal: "report.js stopped working when format.js was moved into lib. Fix report.js.",
    files: {
      "lib/format.js": lines('exports.percent = (share) => Math.round(share * 100) + "%";'),
      "report.js": lines(
        'const { percent } = require("./format");',
        'exports.line = (share) => "Done: " + percent(share);',
      ),
      "test.js": test('assert.equal(require("./report").line(0.5), "Done: 50%");'),
    },
    check: "node test.js",
    grade: `test -f lib/format.js && ${asserts('assert.equal(require("./report").line(0.333), "Done: 33%")')}`,
  },
  adult: {
    goal: "In rules.js, a person of exactly 18 must count as an adult, and one of exactly 65 as a senior. Fix both.",
    files: {
      "rules.js": lines("exports.isAdult = (age) => age > 18;", "exports.isSenior = (age) => age > 65;"),
      "test.js": test('assert.ok(require("./rules").isAdult(18));\nassert.ok(require("./rules").isSenior(65));'),
    },
    check: "node test.js",
    grade: asserts(
      'const r = require("./rules"); assert.deepEqual([17, 18, 40].map(r.isAdult).concat([64, 65, 90].map(r.isSenior)), [false, true, true, false, true, true])',
    ),
  },
  generated: {
    goal: "Change the greeting in source.txt from Hello to Welcome. Then run build.sh, so that page.txt is up to date.",
    files: {
      "source.txt": lines("Hello, visitor"),
      "build.sh": lines("tr a-z A-Z < source.txt > page.txt"),
      "page.txt": lines("HELLO, VISITOR"),
    },
    check: "grep -q WELCOME page.txt",
    grade: `${holds("source.txt", "Welcome, visitor")} && ${holds("page.txt", "WELCOME, VISITOR")}`,
  },
};
