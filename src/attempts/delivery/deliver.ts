import { listSome } from "../../base/text.js";
import { landsIn } from "../../checkout/location.js";
import { hasCommit, movedSubmodules } from "../../checkout/repository/commits.js";
import { isLog } from "../../checkout/unstored.js";
import { changedManifests, trustedChanges, wantedOutput } from "../../checks/delivered.js";
import { folderHolder } from "../../db/folders.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { waitFor } from "../stops.js";
import { publish, repositoryWithBranch } from "./branch.js";
import { otherBranch, putInCheckout, takeInOwnersChanges } from "./catch-up.js";
import { catchUp, land, landResults, ownersFolderOf } from "./landing.js";
import { checkWithoutUncommitted } from "./uncommitted.js";

/** A program that never stops writing in the owner's folder must not keep the final checks running for ever. */
const MAX_CATCH_UPS = 4;
const WAIT_FOR_FOLDER_MS = 1000;

/** Merges the owner's changes before the final checks. If there is an update, the verifier returns it and reruns. */
export async function catchUpForFinalChecks(state: State, run: RunContext): Promise<Update | undefined> {
  if (!landsIn(state.job) || run.folder.catchUps >= MAX_CATCH_UPS) return undefined;
  await waitForFolder(run);
  const update = (await askAboutBranch(run)) ?? (await takeInOwnersChanges(state, run));
  if (update) run.folder.catchUps++;
  return update;
}

/** Either the verifier must return `again` and rerun, or the work was delivered, with these sentences for the owner. */
type Delivered = { again: Update } | { caveats: string[] };

/** Delivers work that has passed. */
export function deliver(state: State, run: RunContext): Promise<Delivered> {
  return landsIn(state.job) ? deliverToFolder(state, run) : deliverBranch(state, run);
}

async function deliverBranch(state: State, run: RunContext): Promise<Delivered> {
  const { delivery } = state;
  const repository = delivery?.tip && (await repositoryWithBranch(run));
  if (!delivery?.tip || !repository || !(await hasCommit(repository.git, delivery.tip))) {
    await publish(delivery, run);
    return { caveats: [] };
  }
  const checked = await checkWithoutUncommitted(state, run, repository);
  if ("again" in checked) return checked;
  await publish(delivery, run);
  const submodules = await movedSubmodules(repository.git, delivery.base, delivery.tip);
  const caveats = [
    checked.needs.length > 0 && `The branch lacks ${listSome(checked.needs)}, and its checks fail without that.`,
    submodules.length > 0 && `Push the branch of the same name in each changed submodule too: ${listSome(submodules)}.`,
  ];
  return { caveats: caveats.filter((caveat) => typeof caveat === "string") };
}

async function deliverToFolder(state: State, run: RunContext): Promise<Delivered> {
  await waitForFolder(run);
  const asking = await askAboutBranch(run);
  if (asking) return { again: asking };
  const caught = await catchUp(run, filesOf(state));
  const ignored = await ownersFolderOf(run).borrowed.ownersChanges();
  const unchecked = [...caught.edited, ...ignored.filter((path) => !isLog(path))];
  const landsAnyway = run.folder.catchUps >= MAX_CATCH_UPS && caught.conflicts.length === 0;
  if (unchecked.length > 0 && !landsAnyway) {
    run.folder.catchUps++;
    return { again: (await putInCheckout(state, run, caught)) ?? {} };
  }
  if (!(await land(run, caught.files, caught.files.snapshot, true))) return { again: {} };
  await landResults(run, await trustedChanges(run.checkout, wantedOutput(run, state.job, state.plan)));
  if (unchecked.length === 0) return { caveats: [] };
  const problem = `Your folder kept changing, so your latest changes to ${listSome(unchecked)} were not checked.`;
  return { caveats: [`${problem} \`longhaul verify\` checks them.`] };
}

/** While a thread works in place in the owner's folder, its unfinished work is not merged, and nothing lands there. */
async function waitForFolder(run: RunContext): Promise<void> {
  const { owners } = run.checkout.storage;
  const holder = () => owners && folderHolder(run.query, run.thread.id, owners.path, owners.checkouts);
  const other = await holder();
  if (!other) return;
  await run.record({ type: "waiting_for_folder", thread: other.id });
  await run.transcript.flush();
  await run.lease.offTheClock(async () => {
    while (await holder()) await run.wait(WAIT_FOR_FOLDER_MS, "It is waiting for your folder.");
  });
}

async function askAboutBranch(run: RunContext): Promise<Update | undefined> {
  const branch = await otherBranch(run);
  if (branch === undefined) return undefined;
  const named = (name = "") => (name ? `the branch ${name}` : "a detached HEAD");
  const reason = `The folder is now on ${named(branch)}, and the work began on ${named(run.settings.origin?.branches?.[0])}.`;
  const text = `${reason}\nApprove to have the work checked and landed there. Or switch back first, and then approve.`;
  return waitFor(run, { reason, needs: [{ kind: "branch", text, branch }] });
}

/** Says how to install changed packages, because packages installed in a checkout do not reach the owner's folder. */
export async function howToInstall(state: State, run: RunContext): Promise<string> {
  if (!run.checkout.storage.owners) return "";
  const manifests = await changedManifests(run, filesOf(state));
  if (manifests.length === 0) return "";
  return ` It changed ${manifests.join(", ")}, so install the packages again: ${state.job.setup ?? installCommand(manifests)}`;
}

const INSTALLERS: [RegExp, string][] = [
  [/pnpm-lock/, "pnpm install"],
  [/yarn\.lock/, "yarn install"],
  [/bun\.lock/, "bun install"],
  [/package(-lock)?\.json/, "npm install"],
  [/uv\.lock/, "uv sync"],
  [/poetry\.lock/, "poetry install"],
  [/environment\.ya?ml/, "conda env update"],
  [/pyproject\.toml/, "pip install -e ."],
];

function installCommand(manifests: string[]): string {
  const known = INSTALLERS.find(([pattern]) => manifests.some((path) => pattern.test(path)));
  return known?.[1] ?? `pip install -r ${manifests[0]}`;
}
