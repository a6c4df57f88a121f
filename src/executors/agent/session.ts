import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { readJsonFile, removeTree, writeJsonFile } from "../../base/files.js";
import { clip } from "../../base/text.js";
import type { Checkout } from "../../checkout/checkout.js";
import { agentsFolder } from "../../checkout/location.js";
import { receiptsIn } from "../../context/knowledge.js";
import { prefixAsStored } from "../../context/messages.js";
import { AGENT_RULES } from "../../context/prompts/executor.js";
import { notes } from "../../context/prompts/notes.js";
import { sections } from "../../context/prompts/shared.js";
import type { Entry, Logged, Note } from "../../db/entries.js";
import { nameOfAgent } from "../../job/executors.js";
import type { RunContext } from "../../run/context.js";
import type { State } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { askHuman, disputeCheck, giveUp, requestAccess } from "../../tools/control.js";
import type { Signature } from "../../tools/tool.js";
import { executorControls, executorTools, openingOf } from "../frames.js";
import type { Happening } from "./agent-process.js";
import { AgentProcess } from "./agent-process.js";
import type { ToolRequest } from "./tool-server.js";

/*
 * An agent keeps its own copy of the conversation in its home folder, which a rewind does not restore. This record,
 * stored beside that folder, says how far into the transcript the session has got. The session is resumed only by a
 * conversation that contains that entry.
 */

interface Place {
  session: string;
  /** The newest entry of the transcript that the session knows of, and the newest note that it has been told. */
  head: number | null;
  told: number;
}

const placeFile = (checkout: Checkout) => join(agentsFolder(checkout.storage.backups.dir), "place.json");

/** An agent at work on a conversation. */
export class AgentSession {
  /** Lets the reply to the latest request reach the agent. It is called once the previous step is in a checkpoint. */
  release: (() => void) | undefined;
  /** Whether a step has begun that is not in the transcript yet. With an API key, a step begins with a request. */
  isInStep = false;
  /** The agent's pending call of one of the job's tools. */
  calling: ToolRequest | undefined;

  private constructor(
    readonly process: AgentProcess,
    private readonly checkout: Checkout,
    private readonly place: Place,
    /** The stored row that holds the agent's brief, for `show`. */
    readonly frame: number,
  ) {}

  /** Starts the agent and sends it the brief. A resumed session gets only the notes that it has not seen. */
  static async begin(state: State, run: RunContext): Promise<AgentSession | Extract<Happening, { kind: "failed" }>> {
    const { checkout } = run;
    const entries = await run.transcript.read(state.window);
    const saved = readJsonFile<Place>(placeFile(checkout));
    const earlier = saved && entries.some(({ id }) => id === saved.head) ? saved : undefined;
    const home = join(agentsFolder(checkout.storage.backups.dir), "home");
    if (!earlier) await removeTree(agentsFolder(checkout.storage.backups.dir));
    await mkdir(home, { recursive: true, mode: 0o700 });

    run.showActivity(`starting ${nameOfAgent(run.model("executor").agent ?? {})}`);
    const process = await AgentProcess.start(run, home, toolsOfAgent(state, run));
    const opened = await process.open(earlier?.session, run.signal).catch((error) => process.failureOf(error));
    run.signal.throwIfAborted();
    if ("problem" in opened) return opened;

    const opening = openingOf(state, run, AGENT_RULES);
    const frame = await run.transcript.savePrefix(prefixAsStored({ ...opening, tools: [] }));
    const { sessionId, isLoaded } = opened;
    const session = new AgentSession(
      process,
      checkout,
      isLoaded && earlier ? earlier : { session: sessionId, head: null, told: 0 },
      frame,
    );
    const before = isLoaded ? "" : sections(opening.system, opening.brief);
    const untold = session.untold(entries);
    session.place.told = untold.at(-1)?.id ?? session.place.told;
    const after = isLoaded ? notes.agentGoesOn : await workSoFar(state, run, entries);
    process.prompt(sections(before, ...untold.map(({ text }) => text), after));
    void process.ended.then(() => session.release?.());
    return session;
  }

  untold(entries: Logged<Entry>[]): Logged<Note>[] {
    return entries.filter((entry): entry is Logged<Note> => entry.kind === "note" && entry.id > this.place.told);
  }

  hasReached(head: number | null): void {
    this.place.head = head;
    writeJsonFile(placeFile(this.checkout), this.place);
  }
}

/** The job's outside tools, and the calls that reach the owner. The agent has its own tools for all else. */
function toolsOfAgent(state: State, run: RunContext): Signature[] {
  const controls: Signature[] = [askHuman, requestAccess, giveUp, disputeCheck];
  return [
    ...executorTools(state, run).filter((tool) => run.outside.some(({ name }) => name === tool.name)),
    ...executorControls(state, run).filter((control) => controls.includes(control)),
  ];
}

/** Describes the work so far to a new session that takes over an earlier session's conversation. */
async function workSoFar(state: State, run: RunContext, entries: Entry[]): Promise<string> {
  if (!entries.some(({ kind }) => kind === "reply")) return "";
  const { verified, snapshot } = filesOf(state);
  const patch = await run.checkout.trees.patch(verified, snapshot);
  const actions = receiptsIn(entries).flatMap(({ reach, text }) => (reach === "outside" ? text : []));
  return notes.agentTakesOver(clip(run.redact(patch), run.sizes("executor").resultChars), actions);
}
