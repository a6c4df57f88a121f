/** What a tool acts on, for logs and receipts. */
export function subjectOf(args: unknown): string {
  const { command, url, path, query, pattern, question, fact, summary, reason, milestones } = (args ?? {}) as Record<
    string,
    unknown
  >;
  const subject = command ?? url ?? query ?? path ?? pattern ?? question ?? fact ?? summary ?? reason;
  if (typeof subject === "string") return subject;
  return milestones ? "" : JSON.stringify(args).replace(/^\{\}$/, "");
}
