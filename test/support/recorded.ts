import { join } from "node:path";

/** Node's arguments for a process that prints what it loads and what it connects to. */
export const RECORDING = ["record-loads.js", "record-contacts.js"].flatMap((file) => [
  "--import",
  join(import.meta.dirname, file),
]);

/** @param kind "package", "folder" or "contact". */
export const recorded = (stderr, kind) => [...new Set(stderr.match(new RegExp(`(?<=^${kind} ).*`, "gm")))];
