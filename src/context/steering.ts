import { digest, sameJson } from "../base/text.js";
import type { Query } from "../db/database.js";
import { type Inbox, readInbox } from "../db/inbox.js";
import type { Window } from "./window.js";

/*
 * Every prompt includes the owner's notes word for word. A new note starts among the live turns, and moves to the
 * opening when that is rewritten anyway. Changing the opening sooner would invalidate the cache and signed reasoning.
 */

const MAX_NOTES = 100;

const markOf = (note: string) => digest(note).slice(0, 8);

/** A note that is given again moves to the end, because the newest counts. */
export const addNote = (steering: string[], note: string): string[] =>
  [...steering.filter((earlier) => earlier !== note), note].slice(-MAX_NOTES);

/** The inbox's notes that the state lacks, oldest first. A note stays in the inbox until the executor has read it. */
export function newNotes(steering: string[], inbox: Inbox): string[] {
  const posted = inbox.steering.map(({ text }) => text).reduce(addNote, []);
  const taken = posted.findLastIndex((_, last) => sameJson(posted.slice(0, last + 1), steering.slice(-last - 1)));
  return posted.slice(taken + 1);
}

/** Whether the inbox has a note that the state lacks. A job cannot complete until a model has read every note. */
export async function hasNewNote(query: Query, thread: string, { steering }: { steering: string[] }): Promise<boolean> {
  return newNotes(steering, await readInbox(query, thread)).length > 0;
}

/**
 * Adds an owner's note, and keeps it out of the opening for now. The caller must put it among the live turns of
 * `window`.
 */
export function steer(steering: string[], window: Window, note: string): { steering: string[]; window: Window } {
  if (steering.at(-1) === note) return { steering, window };
  const steered = [...(window.steered ?? []), markOf(note)].slice(-MAX_NOTES);
  return { steering: addNote(steering, note), window: { ...window, steered } };
}

/** A digest of a list of notes. It is the empty string for an empty list. */
export const digestOfNotes = (steering: string[]): string => (steering.length > 0 ? markOf(steering.join("\n")) : "");

/** The notes that belong in the opening of this window's prompts. */
export function openingNotes(steering: string[], { steered }: Window): string[] {
  return steered ? steering.filter((note) => !steered.includes(markOf(note))) : steering;
}
