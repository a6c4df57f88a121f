import { messageOf } from "../../base/errors.js";
import type { Lease } from "../../db/lease.js";
import { EventLog } from "../../db/run-events.js";
import { GRAPH_ID, type QueuedRun } from "../../db/runs.js";
import type { LonghaulGraph } from "../../graph/build.js";
import type { Driver } from "../../graph/drive.js";
import type { OpenStream, RunStream } from "../../threads/workers/attempt.js";
import { serialiseAsDict, streamState } from "./modules.js";

export interface StreamEvent {
  event: string;
  data: unknown;
}

/** Calls the graph for a queued run, and logs what LangGraph's server would have streamed of it. */
class UpstreamRunStream implements RunStream {
  readonly log: EventLog;
  readonly #modes: unknown[];
  #announced = false;

  constructor(
    private readonly graph: LonghaulGraph,
    private readonly queued: QueuedRun,
    lease: Lease,
  ) {
    this.log = new EventLog(lease, queued.id);
    this.#modes = [queued.request.stream?.stream_mode ?? "updates"].flat();
  }

  readonly invoke: Driver["invoke"] = async (input, { configurable, control }) => {
    const { id, thread, assistant, attempts, request } = this.queued;
    const ids = { run_id: id, thread_id: thread, assistant_id: assistant, graph_id: GRAPH_ID };
    const config = { configurable: { ...configurable, ...ids }, metadata: ids };
    const kwargs = { ...request.stream, stream_mode: this.#modes, config };
    const graph = {
      streamEvents: (_: unknown, options: { version: "v2" }) =>
        this.graph.streamEvents(input as null, { ...options, control }),
    };
    // `streamState` reads only these parts of a run and of a graph.
    const events = streamState({ ...ids, kwargs } as never, { getGraph: () => graph as never, attempt: attempts });
    for await (const event of events) {
      if (event.event !== "metadata" || !this.#announced) this.#publish(event);
      this.#announced = true;
    }
  };

  /** The `custom` mode carries the lines of the thread's log. */
  custom(data: unknown): void {
    if (this.#modes.includes("custom")) this.#publish({ event: "custom", data });
  }

  error(error: unknown): void {
    this.#publish({
      event: "error",
      data: { error: error instanceof Error ? error.name : "Error", message: messageOf(error) },
    });
  }

  #publish(event: StreamEvent): void {
    this.log.push(serialiseAsDict(event));
  }
}

export const openRunStream: OpenStream = (graph, queued, lease) => new UpstreamRunStream(graph, queued, lease);
