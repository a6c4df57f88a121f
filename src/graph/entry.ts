import { homeFolder } from "../base/environment.js";
import { openDatabase } from "../db/open.js";
import { DEFAULT_OUTAGE } from "../job/settings.js";
import { assembleGraph } from "./build.js";

const { env } = process;

/** The graph that langgraph.json names. It connects to nothing until it is run. */
export const graph = assembleGraph({ db: openDatabase(env), home: homeFolder(env), env, outage: DEFAULT_OUTAGE });
