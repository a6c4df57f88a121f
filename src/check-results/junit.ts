import { parseXml, XmlElement } from "@rgrove/parse-xml";

export type TestStatus = "passed" | "failed" | "skipped";

export interface TestResult {
  /** Unique in a report, and the same from one run to the next. */
  name: string;
  status: TestStatus;
  /** It stands for a hook that failed, or a file that could not be loaded. Once that is mended, the entry is gone. */
  isNoTest: boolean;
}

/** Node and vitest name such an entry after the file. */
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

/** Runners repeat a suite's name in the class or in the test's name, and fill in words of their own where there is none. */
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
