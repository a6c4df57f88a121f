import { oneLine } from "../../base/text.js";
import { bullets, sections } from "../../context/prompts/shared.js";
import { listBoundaries, readBranch } from "../../db/branches.js";
import { milestoneForAll } from "../../plan/items.js";
import { type Item, isGroup, isItem, type Milestone } from "../../plan/milestone.js";
import { currentMilestone, describeCheck, distinct, findMilestone } from "../../plan/plan.js";
import type { Files } from "../../run/files.js";
import type { State } from "../../state.js";
import { passedTogether } from "../../status/items.js";
import { type Reader, readState, type Thread } from "../../status/read.js";

/** A point in a thread's work at which a commit can be made. */
export interface Stage {
  /** The thread's files at that point, and the owner's files at the same time. */
  files: Pick<Files, "snapshot" | "baseline">;
  message: string;
  date: string;
}

const SUBJECT_CHARS = 72;

/**
 * Lists the thread's verified milestones on the branch that ends at its checkpoint, oldest first. Work since the last
 * milestone is a stage too, and its message says that it is unverified.
 */
export async function stagesOf({ db }: Reader, { row, state, checkpoint }: Thread): Promise<Stage[]> {
  const branch = await readBranch(db.query, row.id, checkpoint);
  const boundaries = await listBoundaries(db.query, branch);
  const passed = await passedTogether(db.query, branch);
  const stages: Stage[] = [];
  const trailer = `Longhaul-Thread: ${row.id}`;
  let closingWords = "";
  for (const [index, { thread, checkpoint, point, at }] of boundaries.entries()) {
    const id = /^milestone:(.*)/.exec(point)?.[1];
    // A milestone that was sent back passes twice in a row.
    if (id === undefined || boundaries[index + 1]?.point === point) continue;
    const then = await readState(db.query, thread, checkpoint);
    const milestone = then && milestoneIn(then, id, passed);
    if (!then?.files || !milestone || awaitsApproval(state, id)) continue;
    const said = then.closingWords === closingWords ? milestone.summary : then.closingWords;
    ({ closingWords } = then);
    stages.push({ files: then.files, date: at, message: `${sections(describe(then, milestone, said), trailer)}\n` });
  }

  const { files, job, plan, status } = state;
  if (!files) return stages;
  // Files that a complete job's final checks left behind are not part of its work.
  const rest = status === "complete" ? { ...files, snapshot: files.verified } : files;
  const title = currentMilestone(plan)?.title ?? job.goal;
  const words =
    status === "complete"
      ? [oneLine(job.goal, SUBJECT_CHARS), "The job's final checks passed with these changes."]
      : [oneLine(`Unverified: ${title}`, SUBJECT_CHARS), `This work has not been verified. The thread is ${status}.`];
  const date = boundaries.at(-1)?.at ?? new Date().toISOString();
  return [...stages, { files: rest, date, message: `${sections(...words, trailer)}\n` }];
}

const awaitsApproval = ({ waiting }: State, id: string) =>
  waiting.some((each) => "milestone" in each && each.unverified && each.milestone === id);

/** Rebuilds an item from its group: a finished item has lost its checks, and a child's item was never in the plan. */
function milestoneIn({ plan }: State, id: string, passed: Map<string, Item[]>): Milestone | undefined {
  const found = findMilestone(plan, id);
  const group = findMilestone(plan, id.slice(0, id.lastIndexOf(".")));
  const items = passed.get(id.replace(/-\d+$/, "")) ?? (isItem(found) && [found.item]);
  if (!group || !items) return found;
  return { ...milestoneForAll(group, items), ...(found && { title: found.title, summary: found.summary }) };
}

function describe({ job }: State, milestone: Milestone, said: string | undefined): string {
  const { id, title, checks } = milestone;
  const task = title === id ? `${id}: ${job.goal}` : title;
  const subject = oneLine(task, SUBJECT_CHARS);
  return sections(
    subject,
    subject !== oneLine(task, 500) && oneLine(task, 500),
    said && !isGroup(milestone) && `In the model's words:\n${said.replace(/^/gm, "> ")}`,
    `Checks that passed:\n${bullets(distinct([...checks, ...job.invariants]).map(describeCheck))}`,
    !task.endsWith(job.goal) && `Goal: ${oneLine(job.goal, 500)}`,
  );
}
