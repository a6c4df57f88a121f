import type { Entry, Logged } from "../db/entries.js";

/*
 * A provider that refuses a prompt seldom says which part it objects to. This file guesses the part, and blanks it out.
 */

export const SET_ASIDE = "[Set aside: the provider refused a prompt that held this.]";

/** How many of the latest turn's entries are tried one by one. A refused reply can cost money. */
const MOST_SINGLE_GUESSES = 5;
const ABOUT_REASONING = /signature|thinking|reasoning|encrypted/i;

/**
 * The sets of entries to leave out when retrying a refused prompt, smallest and likeliest first. Every retry also
 * leaves out all earlier reasoning, so the empty set leaves out only the reasoning.
 * @param ownersNotes The owner's notes, which are never set aside.
 */
export function suspects(turns: Logged<Entry>[], refusal: string, ownersNotes: string[]): number[][] {
  const already = setAsideIn(turns);
  const open = turns.filter(
    (entry) =>
      !already.has(entry.id) &&
      !(entry.kind === "note" && (entry.setAside || ownersNotes.some((note) => entry.text.includes(note)))),
  );
  const lastReply = open.findLastIndex(({ kind }) => kind === "reply");
  const latest = open.slice(Math.max(0, lastReply));
  const unseen = open.slice(lastReply + 1);
  const longest = unseen.toSorted((a, b) => b.text.length - a.text.length).slice(0, MOST_SINGLE_GUESSES);

  const guesses = [
    ...longest.map((entry) => [entry]),
    unseen,
    latest,
    open.filter(({ kind }) => kind !== "reply"),
    open,
  ]
    .filter((entries) => entries.length > 0)
    .map((entries) => entries.map(({ id }) => id));
  const distinct = [...new Map(guesses.map((ids) => [ids.join(), ids])).values()];
  return lastReply >= 0 && ABOUT_REASONING.test(refusal) ? [[], ...distinct] : distinct;
}

/** Blanks out the entries that were set aside. A call keeps its name, so that its result still has a call to answer. */
export function withoutRefused(turns: Logged<Entry>[]): Logged<Entry>[] {
  const refused = setAsideIn(turns);
  return turns.map((entry) => (refused.has(entry.id) ? blanked(entry) : entry));
}

export function blanked(entry: Logged<Entry>): Logged<Entry> {
  if (entry.kind === "result") return { ...entry, text: SET_ASIDE, pictures: undefined };
  if (entry.kind === "note") return { ...entry, text: SET_ASIDE };
  const calls = entry.calls.map(({ id, name }) => ({ id, name, args: "{}" }));
  return { ...entry, text: "", calls, extra: undefined, signed: undefined };
}

const setAsideIn = (turns: Entry[]) =>
  new Set(turns.flatMap((entry) => (entry.kind === "note" && entry.setAside) || []));
