export const lines = (...text) => `${text.join("\n")}\n`;
/** The file holds exactly these lines, whatever blanks stand around them. */
export const holds = (file, ...text) =>
  `node -e 'assert.deepEqual(fs.readFileSync("${file}", "utf8").trim().split(/\\s*\\n\\s*/), ${JSON.stringify(text)})'`;
export const asserts = (code) => `node -e '${code}'`;
export const test = (code) => `const assert = require("assert");\n${code}\nconsole.log("ok");\n`;
