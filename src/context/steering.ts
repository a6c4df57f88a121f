import { digest } from "../base/text.js";
import type { Window } from "./window.js";

/*
 * Every prompt holds the owner's notes word for word. A new one stands among the live turns at first, and moves to the
 * opening when that is rewritten anyway: a change to the opening would cost a whole prompt's cache and its reasoning.
 */

const MAX_NOTES = 100;

const markOf = (note: string) => digest(note).slice(0, 8);

export const addNote = (steering: string[], note: string): string[] =>
  [...new Set([...steering, note])].slice(-MAX_NOTES);

/**
 * Adds an owner's note, and keeps it out of the opening for now. The caller must put it among the live turns of
 * `window`.
 */
export function steer(steering: string[], window: Window, note: string): { steering: string[]; window: Window } {
  if (steering.includes(note)) return { steering, window };
  const steered = [...(window.steered ?? []), markOf(note)].slice(-MAX_NOTES);
  return { steering: addNote(steering, note), window: { ...window, steered } };
}

/** Equal for equal lists of notes, and empty for none. */
export const digestOfNotes = (steering: string[]): string => (steering.length > 0 ? markOf(steering.join("\n")) : "");

/** The notes that belong in the opening of this window's prompts. */
export function openingNotes(steering: string[], { steered }: Window): string[] {
  return steered ? steering.filter((note) => !steered.includes(markOf(note))) : steering;
}
