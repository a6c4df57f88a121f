import fc from "fast-check";
import { expect, test } from "vitest";
import { asOnScreen } from "../../src/sandbox/screen.js";
import { behindHandle } from "../../src/tools/handles.js";
import { making, obliging, shell } from "../support/calls.js";
import { holds } from "../support/property.js";
import { world } from "../support/world.js";

test("two progress bars with an error between them are three lines", async () => {
  const bar = (name) => `for i in $(seq 2000); do printf '\\r\\033[32m${name} %d/2000\\033[0m' $i; done; echo`;
  const w = await world({ executor: [shell(`${bar("get")}; echo 'no disk' >&2; ${bar("unpack")}`), obliging] });
  await w.run({ milestones: [making("m")] });
  expect((await w.results())[0]).toBe("Exit code 0\nget 2000/2000\nno disk\nunpack 2000/2000");
});

test.for([
  ["an error that a bar drew over", "10%\rError: no disk\r20%\r30%\r", "Error: no disk\n30%"],
  ["a counter of failures", "0 failed\r1 failed\r2 failed", "2 failed"],
  ["lines that are drawn again", "a 1\nb 1\n\u001b[2Aa 2\nb 2\n", "a 2\nb 2\n"],
  ["a spinner", "- go\u001b[1G\\ go\u001b[1G\u001b[0Kdone", "done"],
  ["Windows line ends", "a\r\n\r\nb\r\n", "a\n\nb\n"],
  [
    "a bar with a line for each state",
    `${"[=>  ] 1%\n".repeat(99)}[====] 100%`,
    "[====] 100% [after 99 lines like it]",
  ],
])("%s", ([, output, shown]) => expect(asOnScreen(output)).toBe(shown));

test("plain output is left as it is", () => {
  holds(fc.array(fc.string(), { maxLength: 20 }), (lines) => {
    expect(asOnScreen(lines.join("\n"))).toBe(lines.join("\n"));
  });
});

test("an error in the middle of a long result is shown with its line", async () => {
  const text = `${"compiling\n".repeat(5000)}TypeError: x is not a function\n${"linking\n".repeat(5000)}`;
  const shown = await behindHandle(text, 2000, async () => 7);
  expect(shown).toContain("\n5001: TypeError: x is not a function\n");
  expect(shown.length).toBeLessThanOrEqual(2000);
});
