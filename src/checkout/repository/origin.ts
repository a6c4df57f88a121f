import type { OwnersGit } from "./owners-git.js";

/** This credential helper reads the token from a variable, as any user of the machine can see a command line. */
const HELPER = '!f() { echo username=x-access-token; echo "password=$LONGHAUL_GIT_TOKEN"; }; f';

const FETCH = ["fetch", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--refmap="];
const PUSH = ["push", "--no-follow-tags", "--recurse-submodules=no", "--signed=no"];

/**
 * Git that may reach the remote at this URL.
 * @param login Used for HTTPS to that host alone, in place of the owner's helpers, which would store it.
 */
export function loggedIn(git: OwnersGit, url: string, login: { host: string; token: string }): OwnersGit {
  const storage = `https://${login.host}`;
  const usesToken = url.replace(/\/\/[^/]*@/, "//").startsWith(`${storage}/`);
  return git.with({
    config: {
      "http.lowSpeedLimit": "1",
      "http.lowSpeedTime": "120",
      ...(usesToken && { "credential.helper": "", [`credential.${storage}.helper`]: HELPER }),
    },
    env: {
      GIT_ALLOW_PROTOCOL: "https:http:ssh:git:file",
      GIT_TERMINAL_PROMPT: "0",
      ...(usesToken && { LONGHAUL_GIT_TOKEN: login.token }),
    },
  });
}

/** The remote `origin` of the owner's repository. A fetch moves none of their refs, and a push is never forced. */
export class Origin {
  /** @param git From `loggedIn`. */
  constructor(private readonly git: OwnersGit) {}

  /** Fetches a branch and returns its latest commit, or undefined if there is no such branch. */
  async tipOf(branch: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    const listed = (await this.git.run(["ls-remote", "origin", ref])).split("\n").map((line) => line.split("\t"));
    const tip = listed.find(([, name]) => name === ref)?.[0];
    if (tip) await this.git.run([...FETCH, "origin", ref]);
    return tip;
  }

  async push(commit: string, branch: string): Promise<void> {
    // Git LFS normally uploads large files from a hook, but hooks are disabled here.
    if (await this.git.ask(["lfs", "ls-files", "--name-only", commit]))
      await this.git.run(["lfs", "push", "origin", commit]);
    await this.git.run([...PUSH, "origin", `${commit}:refs/heads/${branch}`]);
  }
}
