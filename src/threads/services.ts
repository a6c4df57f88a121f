import type { LonghaulGraph } from "../graph/build.js";
import type { Services } from "../run/context.js";

/** What the thread operations work with. */
export interface ThreadServices extends Services {
  graph: LonghaulGraph;
}
