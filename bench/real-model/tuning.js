// Model-written tasks on which prompts and errors may be tuned. No figure is published from them.
import { asserts, holds, lines, test } from "./task-parts.js";

export const tuning = {
  port: {
    goal: "Write the port number that settings.ini sets to port.txt, and nothing else.",
    files: { "settings.ini": lines("host = localhost", "port = 4312", "retries = 3") },
    check: "grep -Eqx '[0-9]+' port.txt",
    grade: holds("port.txt", "4312"),
  },
  add: {
    goal: "The function in math.js has a bug. Fix it.",
    files: {
      "math.js": lines("exports.add = (a, b) => a - b;"),
      "test.js": test('assert.equal(require("./math").add(2, 3), 5);'),
    },
    check: "node test.js",
    grade: asserts('assert.equal(require("./math").add(-4, 11), 7)'),
  },
  debug: {
    goal: "Turn debug off in config.json, and keep the other settings.",
    files: { "config.json": lines("{", '  "name": "shop",', '  "debug": true,', '  "workers": 4', "}") },
    check: asserts('assert.strictEqual(require("./config.json").debug, false)'),
    grade: asserts('assert.deepStrictEqual(require("./config.json"), { name: "shop", debug: false, workers: 4 })'),
  },
  errors: {
    goal: "Count the lines of app.log that contain ERROR, and write the number to count.txt.",
    files: { "app.log": lines("INFO start", "ERROR disk", "INFO retry", "ERROR disk", "ERROR net", "INFO stop") },
    check: "grep -Eqx '[0-9]+' count.txt",
    grade: holds("count.txt", "3"),
  },
  typo: {
    goal: 'Correct the misspelling "recieve" in every text file here.',
    files: { "a.txt": lines("We recieve mail."), "b.txt": lines("You will recieve a reply."), "c.txt": lines("Fine.") },
    check: "! grep recieve *.txt",
    grade: `${holds("a.txt", "We receive mail.")} && ${holds("b.txt", "You will receive a reply.")}`,
  },
  slug: {
    goal: "Implement slug in slug.js: it makes text lower case and turns each space into a hyphen.",
    files: {
      "slug.js": lines("exports.slug = (text) => {", "  // TODO", "};"),
      "test.js": test('assert.equal(require("./slug").slug("A Big Day"), "a-big-day");'),
    },
    check: "node test.js",
    grade: asserts('assert.equal(require("./slug").slug("Up The Old Hill"), "up-the-old-hill")'),
  },
  sort: {
    goal: "Write the lines of names.txt to sorted.txt in alphabetical order.",
    files: { "names.txt": lines("pear", "apple", "quince", "fig") },
    check: "test -s sorted.txt && sort -c sorted.txt",
    grade: holds("sorted.txt", "apple", "fig", "pear", "quince"),
  },
  version: {
    goal: "Raise the version to 1.3.0 in both VERSION and package.json.",
    files: { VERSION: lines("1.2.9"), "package.json": lines('{ "name": "kit", "version": "1.2.9" }') },
    check: "grep -F 1.3.0 VERSION && grep -F 1.3.0 package.json",
    grade: `${holds("VERSION", "1.3.0")} && ${asserts('assert.deepEqual(require("./package.json"), { name: "kit", version: "1.3.0" })')}`,
  },
  move: {
    goal: "Move all the .log files into a new folder called logs.",
    files: { "a.log": lines("one"), "b.log": lines("two"), "notes.txt": lines("keep") },
    check: "ls logs/*.log && ! ls *.log",
    grade: `${holds("logs/a.log", "one")} && ${holds("logs/b.log", "two")} && test -f notes.txt -a ! -e a.log -a ! -e b.log`,
  },
  pointer: {
    goal: "index.txt names another file. Copy the one word in that file to answer.txt.",
    files: { "index.txt": lines("See data/k7.txt"), "data/k7.txt": lines("walnut"), "data/k8.txt": lines("cedar") },
    check: "test -s answer.txt",
    grade: holds("answer.txt", "walnut"),
  },
  exports: {
    goal: "test.js fails because of greet.js. Fix greet.js.",
    files: {
      "greet.js": lines("function greet(name) {", '  return "Hi " + name;', "}"),
      "test.js": test('assert.equal(require("./greet").greet("you"), "Hi you");'),
    },
    check: "node test.js",
    grade: asserts('assert.equal(require("./greet").greet("all"), "Hi all")'),
  },
  json: {
    goal: "Write stock.json: one object that maps each item in stock.csv to its count, as a number.",
    files: { "stock.csv": lines("item,count", "bolt,12", "nut,30") },
    check: asserts('assert(Object.values(require("./stock.json")).every(Number.isInteger))'),
    grade: asserts('assert.deepStrictEqual(require("./stock.json"), { bolt: 12, nut: 30 })'),
  },
};
