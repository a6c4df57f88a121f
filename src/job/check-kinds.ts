/** The kinds of check, and the keys that go with each. */
export const CHECK_OPTIONS = {
  run: ["matches", "timeout", "junit", "ratchet", "repeat"],
  file: ["contains", "matches", "min_words", "max_words", "json_schema"],
  use: ["with"],
  call: ["with", "matches"],
  citations: [],
  judge: ["files"],
  human: [],
} as const;
export const CHECK_KINDS = Object.keys(CHECK_OPTIONS) as (keyof typeof CHECK_OPTIONS)[];

/** A check has a value under the name of its kind. */
type WithKind = Partial<Record<(typeof CHECK_KINDS)[number], unknown>>;

export const kindOf = (check: WithKind) => CHECK_KINDS.find((kind) => check[kind] !== undefined) ?? "file";

/** Whether a judge or a person decides the check, and not a program. */
export const isOpinion = (check: WithKind): boolean => check.judge !== undefined || check.human !== undefined;
