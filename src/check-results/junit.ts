import { parseXml, XmlElement } from "@rgrove/parse-xml";

export type TestStatus = "passed" | "failed" | "skipped";

export interface TestResult {
  /** Unique in a report, and the same from one run to the next. */
  name: string;
  status: TestStatus;
  /** The entry stands for a failed hook or a file that did not load, and disappears once that is fixed. */
  isNoTest: boolean;
}

/** Node and vitest give an `isNoTest` entry the name of its source file. */
const SOURCE_FILE = /^\S+\.[cm]?[jt]sx?$/;

/** Reads the JUnit XML that jest-junit, vitest, pytest and `node --test` write. Throws if it is not such a report. */
export function parseJunit(xml: string): TestResult[] {
  // Runners copy a test's output into the report, colours and all, though XML forbids control characters.
  const plain = xml.replace(/[^\P{Cc}\t\n\r]|&#(x1b|27);/giu, "");
  // Node leaves "]]>" as it is, which XML allows only at the end of CDATA.
  const { root } = parseXml(plain.replace(/(<!\[CDATA\[[\s\S]*?\]\]>)|\]\]>/g, (_, cdata) => cdata ?? "]]&gt;"));
  if (!root || !["testsuites", "testsuite"].includes(root.name))
    throw new Error("it has no <testsuites> or <testsuite>");
  const results: TestResult[] = [];
  const counts = new Map<string, number>();
  const visit = (element: XmlElement, suites: string[]) => {
    const { name = "", classname = "" } = element.attributes;
    const children = element.children.filter((child) => child instanceof XmlElement);
    if (element.name !== "testcase") {
      for (const child of children) visit(child, element.name === "testsuite" ? [...suites, name] : suites);
      return;
    }
    const problem = children.find((child) => child.name === "failure" || child.name === "error");
    const title = titleOf(suites, classname, name);
    const count = (counts.get(title) ?? 0) + 1;
    counts.set(title, count);
    let status: TestStatus = problem ? "failed" : "passed";
    if (children.some((child) => child.name === "skipped")) status = "skipped";
    // pytest reports a failed teardown as a second entry of the same test.
    const isNoTest =
      problem &&
      ((count > 1 && problem.name === "error") ||
        SOURCE_FILE.test(name) ||
        /^collection failure|failed to run/.test(`${problem.attributes.message} ${name}`));
    results.push({ name: count > 1 ? `${title} (${count})` : title, status, isNoTest: Boolean(isNoTest) });
  };
  visit(root, []);
  // vitest reports a failed hook under the name of its suite.
  const suites = new Set(
    results.flatMap(({ name }) => [...name.matchAll(/ > /g)].map(({ index }) => name.slice(0, index))),
  );
  return results.map((result) => ({
    ...result,
    isNoTest: result.isNoTest || (result.status === "failed" && suites.has(result.name)),
  }));
}

/** Builds a test's name, without the repeated suite names and the placeholders that runners add. */
function titleOf(suites: string[], classname: string, name: string): string {
  const parts = [...suites, classname, name]
    .map((part) => part.trim())
    .filter((part) => !/^(|test|pytest|undefined)$/.test(part));
  return (
    parts
      .filter((part, index) => !parts.slice(index + 1).some((later) => later === part || later.startsWith(`${part} `)))
      .join(" > ") || name
  );
}
