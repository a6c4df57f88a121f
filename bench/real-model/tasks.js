// Model-written tasks. Both loops are told `goal` and `check`. Neither sees `grade`, which decides.
// The two sets were written together, before any run. Only `tuning` may be used to change Longhaul.

const lines = (...text) => `${text.join("\n")}\n`;
/** The file holds exactly these lines, whatever blanks stand around them. */
const holds = (file, ...text) =>
  `node -e 'assert.deepEqual(fs.readFileSync("${file}", "utf8").trim().split(/\\s*\\n\\s*/), ${JSON.stringify(text)})'`;
const asserts = (code) => `node -e '${code}'`;
const test = (code) => `const assert = require("assert");\n${code}\nconsole.log("ok");\n`;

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

export const untuned = {
  contact: {
    goal: "Write the support address that about.txt gives to email.txt, and nothing else.",
    files: { "about.txt": lines("Sales: buy@shop.example", "Support: desk7@shop.example") },
    check: "grep -Eqx '[^ ]+@[^ ]+' email.txt",
    grade: holds("email.txt", "desk7@shop.example"),
  },
  even: {
    goal: "isEven in numbers.js gives wrong answers. Fix it.",
    files: {
      "numbers.js": lines("exports.isEven = (n) => n % 2 === 1;"),
      "test.js": test('const { isEven } = require("./numbers");\nassert(isEven(4));\nassert(!isEven(7));'),
    },
    check: "node test.js",
    grade: asserts('const { isEven } = require("./numbers"); assert(isEven(0) && isEven(18) && !isEven(21))'),
  },
  timeout: {
    goal: "Set the timeout in server.yaml to 60, and keep the other settings.",
    files: { "server.yaml": lines("host: inner", "timeout: 15", "threads: 8") },
    check: "grep -x 'timeout: 60' server.yaml",
    grade: holds("server.yaml", "host: inner", "timeout: 60", "threads: 8"),
  },
  total: {
    goal: "Add up the numbers in amounts.txt, and write the sum to total.txt.",
    files: { "amounts.txt": lines("20", "7", "100") },
    check: "grep -Eqx '[0-9]+' total.txt",
    grade: holds("total.txt", "127"),
  },
  host: {
    goal: "Replace old.example with new.example in every Markdown file here.",
    files: { "one.md": lines("Go to old.example today."), "two.md": lines("Mirror: old.example/files") },
    check: "! grep -F old.example *.md",
    grade: `${holds("one.md", "Go to new.example today.")} && ${holds("two.md", "Mirror: new.example/files")}`,
  },
  clamp: {
    goal: "Implement clamp in clamp.js: it returns the value, but no less than low and no more than high.",
    files: {
      "clamp.js": lines("exports.clamp = (value, low, high) => {", "  // TODO", "};"),
      "test.js": test(
        'const { clamp } = require("./clamp");\nassert.equal(clamp(9, 1, 5), 5);\nassert.equal(clamp(3, 1, 5), 3);',
      ),
    },
    check: "node test.js",
    grade: asserts(
      'const { clamp } = require("./clamp"); assert.deepEqual([-2, 4, 70].map((n) => clamp(n, 0, 10)), [0, 4, 10])',
    ),
  },
  unique: {
    goal: "Write the lines of tags.txt to unique.txt, each only once.",
    files: { "tags.txt": lines("red", "blue", "red", "green", "blue") },
    check: 'test -s unique.txt && test -z "$(sort unique.txt | uniq -d)"',
    grade: "test \"$(sort unique.txt | xargs)\" = 'blue green red'",
  },
  year: {
    goal: "Change the year 2024 to 2026 in both LICENSE and footer.html.",
    files: { LICENSE: lines("Copyright 2024, the authors"), "footer.html": lines("<p>Made in 2024</p>") },
    check: "grep 2026 LICENSE && grep 2026 footer.html",
    grade: `${holds("LICENSE", "Copyright 2026, the authors")} && ${holds("footer.html", "<p>Made in 2026</p>")}`,
  },
  tidy: {
    goal: "Delete all the .tmp files, also in subfolders, and nothing else.",
    files: { "x.tmp": "1", "src/y.tmp": "2", "src/main.c": "3", "readme.txt": "4" },
    check: "! find . -name '*.tmp' | grep .",
    grade: "test -f src/main.c -a -f readme.txt -a ! -e x.tmp -a ! -e src/y.tmp",
  },
  todo: {
    goal: "Exactly one of the .py files here contains FIXME. Write its name to found.txt.",
    files: { "load.py": lines("x = 1"), "save.py": lines("y = 2  # FIXME"), "show.py": lines("z = 3") },
    check: 'test -f "$(cat found.txt)"',
    grade: "grep -Eqx '(\\./)?save.py' found.txt && test $(wc -w < found.txt) = 1",
  },
  path: {
    goal: "test.js fails because of main.js. Fix main.js.",
    files: {
      "main.js": lines('const { twice } = require("./utils");', "exports.run = (n) => twice(n) + 1;"),
      "util.js": lines("exports.twice = (n) => n * 2;"),
      "test.js": test('assert.equal(require("./main").run(2), 5);'),
    },
    check: "node test.js",
    grade: asserts('assert.equal(require("./main").run(10), 21)'),
  },
  join: {
    goal: "Write book.txt: the text of part1.txt, followed by the text of part2.txt.",
    files: { "part1.txt": lines("The tide went out."), "part2.txt": lines("The boats lay on the mud.") },
    check: "test $(grep -c . book.txt) = 2",
    grade: holds("book.txt", "The tide went out.", "The boats lay on the mud."),
  },
};
