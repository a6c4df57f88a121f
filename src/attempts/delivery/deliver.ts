import { landsIn } from "../../checkout/location.js";
import { changedManifests, trustedChanges, wantedOutput } from "../../checks/delivered.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { waitFor } from "../stops.js";
import { publish } from "./branch.js";
import { otherBranch, putInCheckout, takeInOwnersChanges } from "./catch-up.js";
import { catchUp, land, landResults } from "./landing.js";

/** A program that never stops writing in the owner's folder must not keep the final checks running for ever. */
const MAX_CATCH_UPS = 4;

/** Merges the owner's changes before the final checks. If there is an update, the verifier returns it and reruns. */
export async function catchUpForFinalChecks(state: State, run: RunContext): Promise<Update | undefined> {
  if (!landsIn(state.job) || run.folder.catchUps >= MAX_CATCH_UPS) return undefined;
  const update = (await askAboutBranch(run)) ?? (await takeInOwnersChanges(state, run));
  if (update) run.folder.catchUps++;
  return update;
}

/** Delivers work that has passed. An update means that the folder has changed meanwhile, so the checks must rerun. */
export async function deliver(state: State, run: RunContext): Promise<Update | undefined> {
  if (!landsIn(state.job)) return publish(state.delivery, run).then(() => undefined);
  const asking = await askAboutBranch(run);
  if (asking) return asking;
  const caught = await catchUp(run, filesOf(state));
  const isChecked =
    caught.edited.length === 0 || (run.folder.catchUps >= MAX_CATCH_UPS && caught.conflicts.length === 0);
  if (!isChecked) {
    run.folder.catchUps++;
    return (await putInCheckout(state, run, caught)) ?? {};
  }
  if (!(await land(run, caught.files, caught.files.snapshot, true))) return {};
  await landResults(run, await trustedChanges(run.checkout, wantedOutput(run, state.job, state.plan)));
  return undefined;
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
