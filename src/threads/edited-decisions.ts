import { canonicalJson, listSome } from "../base/text.js";
import { clashes } from "../job/schema.js";
import { checkKey, doneWhen, findMilestone, patternsOf, trustedPatterns } from "../plan/plan.js";
import { editedPlan, submissionSchema } from "../plan/revise.js";
import type { Services } from "../run/context.js";
import type { Waiting } from "../run/waiting.js";
import { ofKind } from "../run/waiting.js";
import type { State } from "../state.js";
import { isAction, schemaFromJson } from "../tools/action.js";
import { readArguments } from "../tools/tool.js";

type Edit = Record<string, unknown>;

/** Returns the reason why the owner's edit of an action or a plan cannot be applied as written, if there is one. */
export function problemWithEdit(services: Services, state: State, entry: Waiting, edit: Edit): string | undefined {
  if (entry.kind === "action") return problemWithArguments(services, state, entry.tool, edit);
  return entry.kind === "plan" ? problemWithPlan(state, entry, edit) : undefined;
}

/** Validates with the tool's own schema if this program defines the tool, and otherwise with its JSON Schema. */
export function problemWithArguments({ tools = [] }: Services, { waiting }: State, name: string, args: Edit) {
  const own = tools.filter(isAction).find((tool) => tool.name === name);
  const parameters = ofKind(waiting, "action").find(({ tool, schema }) => tool === name && schema)?.schema ?? {};
  const signature = own ?? { name, description: "", parameters, schema: schemaFromJson(parameters) };
  const read = readArguments(signature, { name, args: JSON.stringify(args) });
  return "error" in read ? `Your edit does not fit. ${read.error}` : undefined;
}

function problemWithPlan({ job, plan, planning }: State, entry: Waiting & { kind: "plan" }, edit: Edit) {
  const written = submissionSchema.parse(edit);
  const result = editedPlan(job, plan, entry.plan, written, planning?.within);
  const [clash] = clashes(result.milestones);
  if (clash) return `Your edit does not fit: ${clash.message}.`;

  const differs = (wanted: unknown, got: unknown) =>
    wanted !== undefined && canonicalJson(wanted) !== canonicalJson(got);
  const fixed = [
    differs(written.done_when, doneWhen(job, result)) && "done_when",
    differs(written.protect, patternsOf(job, result).protect) && "protect",
    differs(written.trust, trustedPatterns(job, result)) && "trust",
    ...written.milestones.map(
      ({ id, checks }) =>
        differs(checks.map(checkKey), findMilestone(result, id)?.checks.map(checkKey)) && `the checks of ${id}`,
    ),
  ].filter((part) => typeof part === "string");
  return fixed.length > 0
    ? `An edit of this plan cannot change ${listSome(fixed)}. Amend the job for that.`
    : undefined;
}
