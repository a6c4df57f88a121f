import { listSome, nearest } from "../../base/text.js";
import { bullets, sections } from "./shared.js";

/** What Longhaul says to a model between its turns. */
export const notes = {
  noCall: (ending: string) =>
    `Your reply called no tool, so nothing happened. Go on by calling a tool, and end with ${ending}.`,
  cutOff:
    "Your reply was cut off at the output limit, so nothing in it was run. Do less in one reply, and write a long file in parts.",
  // This note does not offer give_up: a small model takes that way out every time, even with the work done.
  repeating: (task: string) =>
    `You are repeating yourself in a loop, and getting the same results. The task is: ${task}\nUse what you have seen to make the change that is still missing. If none is, call finish_milestone.`,
  seenBefore: (ending: string) => `You have seen that already. Call ${ending} now.`,
  attemptFailed: (cause: string, evidence: string) =>
    `The milestone is not done: ${cause}\n${evidence}\n\nFind the cause and fix it, then call finish_milestone again.`,
  goOnFrom: (patch: string, failure: string, worse?: string) =>
    sections(
      worse && `A later attempt did worse, and has been undone. It failed like this:\n${worse}`,
      patch
        ? `The files hold the best attempt so far, which made this change:\n${patch}`
        : "An earlier attempt changed no file.",
      `It failed like this:\n${failure}`,
      `${patch ? "Go on from there, or take" : "Take"} another approach. Then call finish_milestone.`,
    ),
  undoneBest: (score: string, patch: string, failure: string) =>
    `The best attempt so far passed ${score}, and has been undone. Use what is good in its change:\n${patch}\n\nIt failed like this:\n${failure}`,
  stillGaining: (score: string) => `Your work now passes ${score}, so you have been given more steps.`,
  actionsComeLater: (tools: string[]) =>
    `Do only the work on the files. These tools are not yours, and what they are needed for is done after you finish: ${listSome(tools, 20)}.`,
  raceWon: (summary: string, patch: string, conflicts: string[], tools: string[]) =>
    sections(
      `Another attempt has done this milestone's work on the files, and it passed the checks. It said: ${summary}`,
      patch && `Its change is in the files:\n${patch}`,
      conflicts.length > 0 &&
        `The owner has changed the same part of ${listSome(conflicts)}, so its change there is to be made again.`,
      tools.length > 0 &&
        `It could not use ${listSome(tools, 20)}. Do whatever still needs those, then call finish_milestone.`,
    ),
  agentGoesOn:
    "Go on with the milestone. Your background processes have been ended, and a step that was cut off has been undone.",
  agentTakesOver: (patch: string, actions: string[]) =>
    sections(
      "You are taking over from an earlier conversation on this milestone.",
      patch && `Its change so far is in the files:\n${patch}`,
      actions.length > 0 && `It has made these calls, which are not to be repeated:\n${bullets(actions)}`,
    ),
  agentsCallEnded: (tool: string, result: string) =>
    `You were stopped while your call of ${tool} waited. Do not make it again. Its result is:\n${result}`,
  nothingChanged:
    "You have not changed any file yet. Now do the work: read what you need, then make the changes. Finish only after that.",
  allPassAlready:
    "The job's checks pass already, so they cannot show that the goal is met. Give the plan a check that fails now, such as a new test.",
  onlyFailedItems: "Only the items whose checks failed go back to you. Leave the others as they are.",
  amongSiblings:
    "You work in a copy of the workspace, while others work on other items in theirs. Your changes are merged with theirs afterwards, so change only what your item needs.",
  redo: (cause: string, evidence: string) =>
    `An earlier try at this was set aside, and none of its changes to the files are here: ${cause}\n${evidence}\n\nDo it again on the files as they are now, and keep what the other items have done.`,
  processesEnded: (list: string) =>
    `These background processes have been ended: ${list}. That happens before checks and rollbacks, and when the run stops or the sandbox is renewed. Start again any that you still need.`,
  personEdited: (paths: string[]) =>
    `A person changed these files while you were stopped: ${listSome(paths, 20)}. Keep their changes, and read the files again before you edit them.`,
  editedMeanwhile: (paths: string[]) =>
    `A person or a program changed these files just now: ${listSome(paths, 20)}. Keep their changes, and read the files again before you edit them.`,
  ownerEdited: (paths: string[]) =>
    `The owner has changed these files: ${listSome(paths, 20)}. Keep their changes, and read the files again before you edit them.`,
  conflict: (paths: string[], patch: string) =>
    sections(
      `The owner has changed the same part of these files as you: ${listSome(paths, 20)}. That part now holds the owner's version, without your change. Read them, and make your change again so that both are kept.`,
      patch && `Your change was:\n${patch}`,
    ),
  builtReset: (paths: string[]) =>
    `The checks may not rest on changes to installed packages or build output, so these were made anew before the checks ran: ${listSome(paths)}. Make the change in the project's own files.`,
  repositoriesRemoved: (paths: string[]) =>
    `A git repository that you make is not delivered, so these were removed before the checks ran: ${listSome(paths)}. The files beside them stay.`,
  deletedPutBack: (paths: string[]) =>
    `Deleting files that git ignores is not delivered, so these were put back before the checks ran: ${listSome(paths)}. If the goal needs them gone, ask the owner.`,
  notOnBranch: (paths: string[]) =>
    `The work is delivered as a branch, which cannot carry files that git ignores, or files in a nested repository that is not a submodule. So your changes to these were taken out before the checks ran: ${listSome(paths, 20)}. If the work needs them, put them where the repository's own commits can hold them.`,
  emptyFoldersRemoved: (paths: string[]) =>
    `A branch cannot carry empty folders, so these were removed before the checks ran: ${listSome(paths, 20)}. If the work needs one, put a file in it.`,
  suppressions: (lines: string[]) =>
    `The work adds these lines, which tell a checker to look away. Send it back if one hides what the goal asks to be mended:\n${bullets(lines)}`,
  rejected: (what: string, why: string) => `The owner rejected ${what}: ${why}`,
  alreadyDone: (actions: string[]) =>
    `This job was taken back to an earlier point, but the world was not. These actions have already happened. Do not repeat them, in any wording:\n${listSome(actions, 20)}`,
  remembered: (facts: string[]) =>
    `Earlier work on this project noted these. They may be out of date:\n${bullets(facts)}`,
  filtered: (reason: string) =>
    `The provider withheld your last reply (${reason}), so nothing in it was run. Go on in another way.`,
  // The notes about set-aside text never quote the provider, whose message may contain the text that it refuses.
  setAside:
    "The provider refused the last prompt, so the parts of it that are marked as set aside were taken out. Do not ask for the same text again. Go on without it, or look at it in another way.",
  reasoningSetAside: "The provider no longer accepts your earlier reasoning, so it was set aside. Go on from here.",
  earlierWorkSetAside:
    "The provider refused the notes on earlier work, so they were set aside. Look at the files instead.",
  helperRefused: "The provider refused the helper's prompt, so it was set aside. Ask in another way, or look yourself.",
  hint: (text: string) => `The owner says: ${text}`,
  lateNote:
    "The owner's latest note or change came while you were finishing. Do what it asks, if you have not, and then call finish_milestone again.",
  amended: (changes: string[], putBack: string[]) =>
    sections(
      "The owner has amended the job. What failed before may work now.",
      changes.join("\n"),
      putBack.length > 0 &&
        `These files are now protected, and are back as the owner had them: ${listSome(putBack, 20)}`,
    ),
  recheckFailed: (evidence: string) => `The milestone's checks were run on the files as they are:\n${evidence}`,
  unknownTool: (name: string, known: string[]) =>
    `There is no tool "${name}".${nearest(name, known)} The tools are: ${known.join(", ")}.`,
  protectedPutBack: (cause: string) => `While you worked, ${cause} They have been put back. Leave them as they are.`,
  placeholder: (placeholder: string) =>
    `Nothing was run. ${placeholder} only stands in for a secret that you are not shown, and writing it would destroy the secret. Leave that line alone: change the others with edit_file, or append to the file with a command.`,
  interruptedAndKept:
    "This call was interrupted, and was not made again. What it had changed could not be undone. Look at them before you go on.",
  /**
   * @param output Undefined after a crash.
   * @param written The ignored files that have changed since the command began.
   */
  interrupted: (output: string | undefined, written: string[]) =>
    sections(
      "This command was interrupted. Its changes to the project's files were undone, but what it wrote to files that git ignores may still be there, and its effects outside them are unknown. Check before you run it again.",
      written.length > 0 && `These have changed since it began: ${listSome(written, 20)}`,
      output === undefined ? "[Its output was lost.]" : `Its output so far:\n${output || "[None.]"}`,
    ),
};
