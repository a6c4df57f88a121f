import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { listSome } from "../base/text.js";
import { createThread, findById, findByName, lockCreation } from "../db/threads.js";
import { readJobText } from "../job/file.js";
import { JobError, type Problem, parseJob } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { missingKey, resolveModel } from "../models/resolve.js";
import { checkName, idFor } from "../threads/names.js";
import { preflight } from "../threads/preflight.js";
import { submit } from "../threads/workers/submit.js";
import type { Backend } from "./backend.js";
import { problemsUnder } from "./policy.js";
import { checkRequest } from "./requests.js";

/* The page's form for a new job. Errors are reported on the form's fields, in the form's terms. */

const FIELDS = [
  "goal",
  "check",
  "path",
  "branch",
  "protect",
  "provider",
  "model",
  "input",
  "output",
  "cost",
  "deadline",
] as const;

export const formSchema = z.partialRecord(z.enum([...FIELDS, "name", "text", "zone", "attempt"]), z.string());
type Form = z.output<typeof formSchema>;

/** What the form needs to know of this server. */
export interface ServerSetup {
  workspaces: string[];
  model: string | undefined;
}

export const setupOf = ({ policy, env }: Backend): ServerSetup => ({
  workspaces: policy.workspaces,
  model: env.LONGHAUL_MODEL,
});

const at = (field: keyof Form, message: string) => new JobError([{ path: [field], message }]);

/**
 * Starts a thread and returns its id. The id is derived from the form and the page's random `attempt` key, so pressing
 * the button again after a lost response starts no second thread.
 */
export async function startFromForm(backend: Backend, form: Form): Promise<string> {
  const { db } = backend;
  const { name, text, zone, attempt } = form;
  const id = idFor(form, attempt);
  if (await findById(db.query, id)) return id;
  try {
    checkName(name);
  } catch (error) {
    throw at("name", messageOf(error));
  }
  const job = text === undefined ? jobFromFields(backend, form) : readJobText(text, zone).job;
  const request = await checkRequest(backend, undefined, { input: { job } });
  await db.transaction(async (query) => {
    await lockCreation(query);
    if (await findById(query, id)) return;
    if (name !== undefined && (await findByName(query, name))) throw at("name", "Another thread has this name.");
    await createThread(query, name, JSON.stringify(Object(request.input).job), "{}", { id });
    await submit(query, { thread: id, request, strategy: "reject" });
  });
  backend.nudge();
  return id;
}

function jobFromFields(backend: Backend, form: Form): Job {
  const { goal = "", check, path, branch, protect, provider, model, input, output, cost, deadline } = form;
  if (path !== undefined && !path.trim().startsWith("/")) throw at("path", aboutFolders(backend));
  const price = input === undefined && output === undefined ? undefined : { input: input ?? "", output: output ?? "" };
  const own = { provider, model: model?.trim(), price };
  try {
    const job = parseJob({
      goal,
      workspace: {
        path: path?.trim(),
        protect: protect?.trim().split(/\s*\n\s*/),
        isolation: branch && path ? "copy" : "merge",
      },
      done_when: check === undefined ? [] : [{ run: check.trim() }],
      models: Object.values(own).some(Boolean) ? { default: own } : {},
      budget: { cost, deadline },
    });
    const forbidden = problemsUnder(backend.policy, job, backend.env);
    if (forbidden.length > 0) throw new JobError(forbidden);
    preflight(job, {}, backend);
    const unkeyed = missingKey(resolveModel("executor", job, {}, backend));
    if (unkeyed)
      throw new JobError([{ path: ["provider"], message: `The server has no key for this model: ${unkeyed}.` }]);
    return job;
  } catch (error) {
    throw error instanceof JobError
      ? new JobError(error.problems.map((each) => inFormsTerms(backend, form, each)))
      : error;
  }
}

function inFormsTerms(backend: Backend, form: Form, { path, message, flag }: Problem): Problem {
  const keys = path.map(String);
  const field = (name: keyof Form, words = message) => ({ path: [name], message: words });
  if (keys.includes("path")) return field("path", aboutFolders(backend));
  if (keys.includes("protect"))
    return field("protect", "Each line must be a path or a glob inside the folder, such as test/**.");
  if (keys[0] === "done_when") return field("check");
  if (keys.includes("cost") && flag?.startsWith("--price"))
    return field(
      "input",
      "This model's price is not known, so the cost cannot be limited. Give its price here, or leave the limit empty.",
    );
  if (keys.includes("price"))
    return field(keys.includes("output") ? "output" : "input", "Give both prices as numbers, such as 3 and 15.");
  if (keys.includes("cost")) return field("cost", "Give an amount, such as 5 or 2.50.");
  if (keys.includes("deadline")) return field("deadline", "Give a time that is still to come.");
  if (keys.includes("model") && !form.model) return field("model", "Name a model, as this server has none of its own.");
  return keys[0] === "models" ? field(keys.includes("model") ? "model" : "provider") : { path, message };
}

function aboutFolders({ policy: { workspaces } }: Backend): string {
  return workspaces.length > 0
    ? `Give the whole path of a folder that exists in ${listSome(workspaces, 20)}.`
    : "This server allows no folder. Leave this empty, or start the server with --allow-workspace FOLDER.";
}
