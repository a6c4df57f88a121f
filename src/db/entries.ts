import type { WordedEvent } from "../events/events.js";

/* What the transcript stores. Rows of these shapes outlive releases, so fields may be added but not changed. */

/** Reasoning or a signature, which only the provider that wrote it can read. */
export type Opaque = Record<string, unknown>;

export interface Call {
  /** The provider's id. It may be empty or repeated, so nothing is keyed on it: results follow calls by position. */
  id: string;
  name: string;
  /** The arguments as the model wrote them, which need not be JSON. */
  args: string;
  /** Provider fields of this call. See `Reply.extra`. */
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
  /**
   * The data is plain reasoning without a signature, so its author accepts it even after the prompt's prefix has
   * changed.
   */
  unsigned?: boolean;
}

/** A reply in the order in which it came, with what only its author can read. */
export interface Signed {
  /** The protocol and the model. */
  author: string;
  /** A digest of the opening and the tools that the reply was written under. */
  prefix: string;
  /** A call block stands for the next of the reply's `calls`. */
  blocks: (TextBlock | OpaqueBlock | { type: "call"; extra?: Opaque })[];
}

export interface Reply {
  kind: "reply";
  role: "planner" | "executor" | "delegate" | "judge";
  /** The thread's step count when the reply came. */
  step: number;
  text: string;
  calls: Call[];
  /**
   * The reply ran into the output limit. Later prompts leave it out, as a model that has rambled once copies itself.
   */
  cutOff?: boolean;
  /** Chat Completions fields with reasoning and signatures. Only rows from schema 5 and before have them. */
  extra?: Opaque;
  model: string;
  /**
   * The data needed to rebuild the prompt: the id of the stored opening and tools, how many entries preceded the reply,
   * and any closing note.
   */
  prompt: { frame: number; length: number; closing?: string };
  signed?: Signed;
}

/** A one-line summary of what a call did. Longhaul's code, not a model, carries it through compactions. */
export interface Receipt {
  text: string;
  /** `none` changed no snapshotted file, `files` did, and `outside` may have had effects that no restore undoes. */
  reach: "none" | "files" | "outside";
  /** For an outside call: the summary without the call's result, which a provider may refuse to read. */
  withoutResult?: string;
}

export interface Picture {
  /** The stored output that holds it, in base64. */
  id: number;
  mime: string;
  width: number;
  height: number;
}

export interface Result {
  kind: "result";
  tool: string;
  ok: boolean;
  text: string;
  pictures?: Picture[];
  receipt?: Receipt;
  /** The action had been made before, so this is its earlier result. */
  repeated?: boolean;
}

/** A message from Longhaul to the model. */
export interface Note {
  kind: "note";
  text: string;
  /** The ids of entries that the provider refused. Later prompts omit their content, and all earlier reasoning. */
  setAside?: number[];
}

/** A link in the chain that prompts are built from. */
export type Entry = Reply | Result | Note;

/** A line of a thread's log. Events are stored outside the chain of entries, and are never shown to a model. */
export type Logged<Body extends Entry | WordedEvent = Entry | WordedEvent> = Body & { id: number; at: string };

/** The texts in a line that a search looks at. */
export function textsOf(line: Logged): string[] {
  if (line.kind === "reply") return [line.text, ...line.calls.flatMap(({ name, args }) => [name, unescaped(args)])];
  return "detail" in line && line.detail ? [line.text, line.detail] : [line.text];
}

/** Removes JSON escapes from a call's arguments, so that a search matches their plain text. */
const unescaped = (json: string) =>
  json.replace(/\\(["\\/nt])/g, (_, char: string) => ({ n: "\n", t: "\t" })[char] ?? char);
