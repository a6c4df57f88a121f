import { ForgeError, UsageError } from "../../base/errors.js";
import { shellWord } from "../../base/text.js";
import { isAncestor } from "../../checkout/repository/commits.js";
import { loggedIn, Origin } from "../../checkout/repository/origin.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import { repositoryAround } from "../../checkout/repository/owners-git.js";
import { FolderSecrets } from "../../checkout/secrets/folder-secrets.js";
import { findAccess } from "../../forge/access.js";
import type { Forge } from "../../forge/forge.js";
import { github } from "../../forge/github.js";
import type { Job } from "../../job/schema.js";
import { redactor } from "../../models/secrets.js";
import type { Services } from "../../run/context.js";

/** The owner's repository, both on this machine and on its forge. */
export interface ForgeSite {
  services: Services;
  repository: Repository;
  origin: Origin;
  forge: Forge;
  /** Distinguishes this repository's actions from those of other repositories in the ledger. */
  key: string;
  /** Shows a notice to the person who runs the command. */
  tell(text: string): void;
  /** Redacts secrets, including the forge's token, which may not come from an environment variable. */
  redact(job: Job, text: string): string;
}

export async function openForgeSite(
  services: Services,
  folder: string | undefined,
  onNotice: (text: string) => void,
): Promise<ForgeSite> {
  const { env } = services;
  const repository = folder && (await repositoryAround(folder, env));
  if (!repository) throw new UsageError("Issues and pull requests take a workspace in a git repository.");
  const url = await repository.git.ask(["remote", "get-url", "origin"]);
  if (!url) throw new UsageError(`${repository.git.folder} has no remote called origin.`);
  const access = await findAccess(url, env);
  return {
    services,
    repository,
    origin: new Origin(loggedIn(repository.git, url, access)),
    forge: github(access, env, onNotice),
    key: `${access.api}/${access.repository}`.toLowerCase(),
    tell: onNotice,
    redact: (job, text) =>
      new FolderSecrets(job.workspace).redact(redactor(job, env)(text)).replaceAll(access.token, "[secret GH_TOKEN]"),
  };
}

/**
 * Returns the branch that the work is to be merged into, with its commit on origin. That is the branch that the work
 * began on or, if origin lacks that branch, the default branch.
 * @param start The commit that the work began on. Origin must have it, or a push would publish the owner's commits.
 */
export async function findBase({ forge, origin, repository }: ForgeSite, began: string | undefined, start?: string) {
  const { defaultBranch, mayPush } = await forge.about();
  if (!mayPush) throw new ForgeError(`The token may read ${forge.repository}, and may not push to it.`);
  const own = began && (await origin.tipOf(began));
  const [branch, tip] = own ? [began, own] : [defaultBranch, await origin.tipOf(defaultBranch)];
  if (!tip) throw new UsageError(`origin has no branch ${branch}. Push it first.`);
  if (start && !(await isAncestor(repository.git, start, tip)))
    throw new UsageError(
      `The work begins from commit ${start.slice(0, 8)}, which origin's ${branch} lacks. Push your own commits first: git push origin ${shellWord(began || "HEAD")}`,
    );
  return { branch, tip };
}
