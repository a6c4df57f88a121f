import { rules } from "@secretlint/secretlint-rule-preset-recommend";

/*
 * secretlint's recommended rules, which know the formats of many vendors' credentials. They are called directly,
 * because secretlint's runner is asynchronous and keeps a timing record of every call for the life of the process.
 */

let reports = 0;
const context = { sharedOptions: {}, createTranslator: () => () => ({}), report: () => void reports++ };

const scanners = rules
  .filter(({ meta }) => meta.type === "scanner")
  .map((rule) => rule.create(context as unknown as Parameters<typeof rule.create>[0], {}));

/** Whether the text holds a credential in a format that secretlint knows. */
export function hasKnownCredential(content: string): boolean {
  const before = reports;
  const source = { content, ext: "", contentType: "text", getFilePath: () => undefined };
  for (const { file } of scanners) file?.(source as unknown as Parameters<NonNullable<typeof file>>[0]);
  return reports > before;
}
