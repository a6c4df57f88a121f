import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import type { Env } from "../base/environment.js";
import { UsageError } from "../base/errors.js";
import type { Access } from "./access.js";
import { linesBeforeError } from "./ci-log.js";
import { NotFound, openClient } from "./client.js";
import type { Comment, Forge, Issue, Pull } from "./forge.js";

/** GitHub's search gives no more results than this. */
const MOST_FOUND = 1000;
/** Turns off automatic retries for a request that creates something, as a retry could create it twice. */
const ONCE = { request: { retries: 0 } };
const FAILED = ["failure", "timed_out", "error"];

interface Written {
  user: { login: string } | null;
  body?: string | null;
}

const authorOf = ({ user }: Written) => user?.login ?? "ghost";

const asComment = (comment: Written & { id: number | bigint }): Comment => ({
  id: Number(comment.id),
  author: authorOf(comment),
  body: comment.body ?? "",
});

const asIssue = (issue: Written & { number: number; title: string; state: string }): Issue => ({
  number: issue.number,
  title: issue.title,
  body: issue.body ?? "",
  author: authorOf(issue),
  isOpen: issue.state === "open",
});

interface GitHubsPull extends Written {
  number: number;
  html_url: string;
  state: string;
  merged_at: string | null;
  draft?: boolean;
  base: { ref: string };
}

const asPull = ({ number, html_url, state, merged_at, draft = false, body, base }: GitHubsPull): Pull => ({
  ...{ number, url: html_url, isDraft: draft, body: body ?? "", base: base.ref },
  state: merged_at ? "merged" : (state as Pull["state"]),
});

export function github(access: Access, env: Env, onNotice: (text: string) => void): Forge {
  const { request, paginate } = openClient(access, env, onNotice);
  const { repository } = access;
  const [owner = "", repo = ""] = repository.split("/");
  const here = { owner, repo };
  const listing = { ...here, per_page: 100 };

  async function logOfJob(job_id: number): Promise<string> {
    const unread = { ...here, job_id, request: { parseSuccessResponseBody: false } };
    const { data } = await request("GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs", unread);
    const input = Readable.fromWeb(data as ReadableStream);
    return linesBeforeError(createInterface({ input, crlfDelay: Infinity })).finally(() => input.destroy());
  }

  return {
    repository,

    async about() {
      const { data } = await request("GET /repos/{owner}/{repo}", here);
      // An app's token, such as that of Actions, is reported to have no rights at all.
      const { pull = false, push = false } = data.permissions ?? {};
      return { defaultBranch: data.default_branch, mayPush: push || !pull };
    },

    async canWrite(username) {
      try {
        const route = "GET /repos/{owner}/{repo}/collaborators/{username}/permission";
        return ["admin", "write"].includes((await request(route, { ...here, username })).data.permission);
      } catch (error) {
        if (error instanceof NotFound) return false;
        throw error;
      }
    },

    async issue(issue_number) {
      const { data } = await request("GET /repos/{owner}/{repo}/issues/{issue_number}", {
        ...here,
        issue_number,
      }).catch((error) => {
        throw error instanceof NotFound
          ? new UsageError(`${repository} has no issue ${issue_number} that this token can see.`)
          : error;
      });
      if (data.pull_request) throw new UsageError(`#${issue_number} is a pull request, and not an issue.`);
      return asIssue(data);
    },

    async findIssues(query) {
      const search = { q: `repo:${repository} is:issue is:open ${query}`, sort: "created", order: "asc" } as const;
      const found = await paginate("GET /search/issues", { ...search, per_page: 100 });
      if (found.length >= MOST_FOUND) throw new UsageError(`${MOST_FOUND} issues or more match. Narrow the query.`);
      // The query may name further repositories.
      const isOurs = ({ repository_url }: (typeof found)[number]) =>
        repository_url.toLowerCase().endsWith(`/${repository.toLowerCase()}`);
      return found.filter((each) => isOurs(each) && !each.pull_request).map(asIssue);
    },

    async pullThatCloses(issue_number) {
      const events = await paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/timeline", {
        ...listing,
        issue_number,
      });
      const closes = new RegExp(
        `\\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\\s+\\S*(#|/issues/)${issue_number}\\b`,
        "i",
      );
      const sources = events.flatMap((event) => ("source" in event && event.source.issue) || []);
      return sources.find(
        ({ pull_request, state, body }) => pull_request && state === "open" && closes.test(body ?? ""),
      )?.html_url;
    },

    async comments(issue_number) {
      const route = "GET /repos/{owner}/{repo}/issues/{issue_number}/comments";
      return (await paginate(route, { ...listing, issue_number })).map(asComment);
    },

    async addComment(issue_number, body) {
      const route = "POST /repos/{owner}/{repo}/issues/{issue_number}/comments";
      return asComment((await request(route, { ...here, ...ONCE, issue_number, body })).data);
    },

    async acknowledge(comment_id) {
      const route = "POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions";
      await request(route, { ...here, comment_id, content: "+1" });
    },

    async pullFrom(branch) {
      const { data } = await request("GET /repos/{owner}/{repo}/pulls", {
        ...here,
        head: `${owner}:${branch}`,
        state: "all",
      });
      return data.map(asPull)[0];
    },

    async openPull(pull) {
      return asPull((await request("POST /repos/{owner}/{repo}/pulls", { ...here, ...ONCE, ...pull })).data);
    },

    async setPullText(pull_number, body) {
      await request("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", { ...here, pull_number, body });
    },

    async reviews(pull_number) {
      const ofPull = { ...listing, pull_number };
      const reviews = await paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", ofPull);
      const onLines = await paginate("GET /repos/{owner}/{repo}/pulls/{pull_number}/comments", ofPull);
      return [
        ...reviews
          .filter(({ state }) => state !== "PENDING" && state !== "DISMISSED")
          .map((review) => ({
            key: `review:${review.id}`,
            author: authorOf(review),
            text: review.body,
            approves: review.state === "APPROVED",
          })),
        ...onLines.map((comment) => ({
          key: `line:${comment.id}`,
          author: authorOf(comment),
          text: `On ${comment.path}, at the end of this:\n${comment.diff_hunk.split("\n").slice(-6).join("\n")}\n\n${comment.body}`,
          approves: false,
        })),
      ];
    },

    async failedRuns(ref) {
      const runs = await paginate("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", { ...listing, ref });
      const { data } = await request("GET /repos/{owner}/{repo}/commits/{ref}/status", { ...listing, ref });
      return [
        ...runs
          .filter(({ conclusion }) => FAILED.includes(conclusion ?? ""))
          .map(({ id, name, app, output }) => ({
            key: `run:${id}`,
            name,
            async readLog() {
              const summary = [output.title, output.summary, output.text].filter(Boolean).join("\n");
              if (app?.slug !== "github-actions") return summary;
              // A log expires, and a run that an action has only reported has none.
              return logOfJob(Number(id)).catch((error) =>
                error instanceof NotFound ? summary : Promise.reject(error),
              );
            },
          })),
        ...data.statuses
          .filter(({ state }) => FAILED.includes(state))
          .map(({ id, context, description }) => ({
            key: `status:${id}`,
            name: context,
            readLog: async () => description ?? "",
          })),
      ];
    },
  };
}
