import type { WordedEvent } from "../events/events.js";

/* What the transcript stores. Rows of these shapes outlive releases, so fields may be added but not changed. */

/** Reasoning or a signature, which only the provider that wrote it can read. */
export type Opaque = Record<string, unknown>;

export interface Call {
  /** The provider's id. It may be empty or repeated, so nothing is keyed on it: results follow calls by position. */
  id: string;
  name: string;
  /** As the model wrote them, which need not be JSON. */
  args: string;
  /** As the reply's `extra`. */
  extra?: Opaque;
}

export interface TextBlock {
  type: "text";
  text: string;
  extra?: Opaque;
}

export interface OpaqueBlock {
  type: "opaque";
  data: Opaque;
  /** It is plain reasoning, which its author takes back under any prefix. */
  unsigned?: boolean;
}

/** A reply in the order in which it came, with what only its author can read. */
export interface Signed {
  /** The protocol and the model. */
  author: string;
  /** A digest of the opening and the tools that it was written under. */
  prefix: string;
  /** A call block stands for the next of the reply's `calls`. */
  blocks: (TextBlock | OpaqueBlock | { type: "call"; extra?: Opaque })[];
}

export interface Reply {
  kind: "reply";
  role: "planner" | "executor" | "delegate";
  /** The thread's step count when the reply came. */
  step: number;
  text: string;
  calls: Call[];
  /** It ran into the output limit. Later prompts leave it out, as a model that has rambled once copies itself. */
  cutOff?: boolean;
  /** Chat Completions fields with reasoning and signatures. Only rows from schema 5 and before have them. */
  extra?: Opaque;
  model: string;
  /** What rebuilds the prompt: a stored output with its opening and tools, the entries before this one, its close. */
  prompt: { frame: number; length: number; closing?: string };
  signed?: Signed;
}

/** One line on what a call did, which code carries through compactions. */
export interface Receipt {
  text: string;
  /** `none` changed no snapshotted file, `files` did, and `outside` may have had effects that no restore undoes. */
  reach: "none" | "files" | "outside";
}

export interface Result {
  kind: "result";
  tool: string;
  ok: boolean;
  text: string;
  receipt?: Receipt;
  /** The action had been made before, so this is its earlier result. */
  repeated?: boolean;
}

/** Longhaul speaking to the model. */
export interface Note {
  kind: "note";
  text: string;
  /** From here on, prompts leave out what these entries say, and all earlier reasoning. The provider refused them. */
  setAside?: number[];
}

/** A link in the chain that prompts are built from. */
export type Entry = Reply | Result | Note;

/** A line of a thread's log. Events stand beside the chain, and are never shown to a model. */
export type Logged<Body extends Entry | WordedEvent = Entry | WordedEvent> = Body & { id: number; at: string };
