import { type Event, type WordedEvent, wordEvent } from "./events.js";

/** A row from schema 5 or before has words in place of fields. */
export type StoredEvent = Event | WordedEvent;

export function wordsOf(stored: StoredEvent): WordedEvent {
  if (!("text" in stored)) return wordEvent(stored);
  const { kind, text, detail, milestone, step } = stored;
  return JSON.parse(JSON.stringify({ kind, text, detail, milestone, step }));
}

/** Of the older rows, only proofs and opinions are read by code. They kept their digest in `detail`. */
export function fieldsOf(stored: StoredEvent): Event | undefined {
  if (!("text" in stored)) return stored;
  const { kind, text, detail = "" } = stored;
  if (kind === "verified") return { type: "job_verified", reason: text, proof: detail };
  return kind === "opinion" ? { type: "opinion_kept", opinion: text, key: detail } : undefined;
}
