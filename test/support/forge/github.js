// A stand-in for GitHub on loopback, in front of a real bare repository. It answers at an Enterprise Server's path.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { operation } from "./openapi.js";

export const TOKEN = "ghs_madeUpTokenForTheStandIn0123456789";
const PREFIX = "/api/v3";
const REPO = "/repos/{owner}/{repo}";
const MOST_CHARS = 65_536;

const user = (login) => ({ login });
const refusal = (status, message, headers) => Object.assign(new Error(message), { status, headers });

export async function githubStandIn(bare) {
  let lastId = 1000;
  const git = (...args) => execFileSync("git", args, { cwd: bare, encoding: "utf8", stdio: "pipe" }).trim();
  const hub = {
    issues: [],
    pulls: [],
    comments: [],
    reviews: [],
    lineComments: [],
    runs: [],
    reactions: [],
    writers: ["owner", "colleague"],
    permissions: { admin: false, pull: true, push: true },
    pageSize: 100,
    /** Each request, as its route and its status. */
    requests: [],
    /** Whatever did not fit GitHub's description. */
    misfits: [],
    /** Called before and after a request takes effect. It may return "drop", or a refusal as `{ status, message, headers }`. */
    intercept: () => undefined,
    git,
    open(title, body = "", labels = ["longhaul"]) {
      const number = hub.issues.length + hub.pulls.length + 1;
      hub.issues.push({ number, title, body, labels, state: "open", user: user("stranger") });
      return number;
    },
    say: (number, author, body) => hub.comments.push({ on: number, id: ++lastId, user: user(author), body }) && lastId,
    review: (number, author, body, state = "CHANGES_REQUESTED") =>
      hub.reviews.push({ on: number, id: ++lastId, user: user(author), body, state }),
    remark: (number, author, path, body) =>
      hub.lineComments.push({ on: number, id: ++lastId, user: user(author), path, body, diff_hunk: "@@ -1 +1 @@" }),
    fail: (branch, log) => hub.runs.push({ id: ++lastId, head_sha: git("rev-parse", branch), log }),
    /** What Longhaul has written on an issue or a pull request. */
    posted: (number) =>
      hub.comments.filter(({ on, user }) => user.login === "bot" && (!number || on === number)).map(({ body }) => body),
  };

  const on = (list, number) => list.filter((each) => each.on === Number(number)).map(({ on: _on, ...rest }) => rest);
  const found = (value) => {
    if (!value) throw refusal(404, "Not Found");
    return value;
  };
  const fitting = (body) => {
    if (body.length > MOST_CHARS) throw refusal(422, "Body is too long (maximum is 65536 characters)");
    return body;
  };
  const pullOf = (number) => found(hub.pulls.find((pull) => pull.number === Number(number)));

  const handlers = {
    [`GET ${REPO}`]: () => ({ default_branch: "main", permissions: hub.permissions }),
    [`GET ${REPO}/collaborators/{username}/permission`]: ({ username }) => ({
      permission: hub.writers.includes(username) ? "write" : "read",
    }),
    "GET /search/issues": ({ q }) => {
      const label = /label:(\S+)/.exec(q)?.[1];
      const matching = hub.issues.filter(({ state, labels }) => state === "open" && (!label || labels.includes(label)));
      const items = matching.map(({ labels: _labels, ...issue }) => ({
        ...issue,
        repository_url: `${url}/repos/acme/shop`,
      }));
      return { total_count: items.length, incomplete_results: false, items };
    },
    [`GET ${REPO}/issues/{issue_number}`]: ({ issue_number }) =>
      found(hub.issues.find(({ number }) => number === Number(issue_number))),
    [`GET ${REPO}/issues/{issue_number}/timeline`]: ({ issue_number }) =>
      hub.pulls
        .filter(({ body }) => body.includes(`#${issue_number}`))
        .map(({ body, state, html_url }) => ({
          event: "cross-referenced",
          source: { issue: { body, state, html_url, pull_request: {} } },
        })),
    [`GET ${REPO}/issues/{issue_number}/comments`]: ({ issue_number }) => on(hub.comments, issue_number),
    [`POST ${REPO}/issues/{issue_number}/comments`]: ({ issue_number, body }) => ({
      id: hub.say(Number(issue_number), "bot", fitting(body)),
      user: user("bot"),
      body,
    }),
    [`POST ${REPO}/issues/comments/{comment_id}/reactions`]: ({ comment_id, content }) =>
      hub.reactions.push(Number(comment_id)) && { content },
    [`GET ${REPO}/pulls`]: ({ head }) => hub.pulls.filter((pull) => `acme:${pull.head.ref}` === head).reverse(),
    // GitHub refuses a second one from the same branch. This does not, so that a repeat is counted.
    [`POST ${REPO}/pulls`]: ({ head, base, title, body, draft }) => {
      if (git("rev-list", `${base}..${head}`) === "") throw refusal(422, `No commits between ${base} and ${head}`);
      const number = hub.issues.length + hub.pulls.length + 1;
      const where = {
        number,
        html_url: `https://github.example/acme/shop/pull/${number}`,
        head: { ref: head },
        base: { ref: base },
      };
      hub.pulls.push({ ...where, title, body: fitting(body), draft, state: "open" });
      return hub.pulls.at(-1);
    },
    [`PATCH ${REPO}/pulls/{pull_number}`]: ({ pull_number, body }) =>
      Object.assign(pullOf(pull_number), { body: fitting(body) }),
    [`GET ${REPO}/pulls/{pull_number}/reviews`]: ({ pull_number }) => on(hub.reviews, pull_number),
    [`GET ${REPO}/pulls/{pull_number}/comments`]: ({ pull_number }) => on(hub.lineComments, pull_number),
    [`GET ${REPO}/commits/{ref}/check-runs`]: ({ ref }) => {
      const runs = hub.runs.filter(({ head_sha }) => head_sha === ref);
      const failed = { name: "test", status: "completed", conclusion: "failure", app: { slug: "github-actions" } };
      return { total_count: runs.length, check_runs: runs.map(({ id, head_sha }) => ({ id, head_sha, ...failed })) };
    },
    [`GET ${REPO}/commits/{ref}/status`]: () => ({ state: "pending" }),
    [`GET ${REPO}/actions/jobs/{job_id}/logs`]: ({ job_id }) => {
      throw refusal(302, "", { location: `${new URL(url).origin}/logs/${job_id}` });
    },
  };
  const routes = Object.entries(handlers).map(([route, handle]) => ({ route, handle, ...operation(route) }));

  /** Cuts a list down to the page that is asked for. */
  function paged(value, address) {
    const list = Array.isArray(value) ? value : value.items;
    if (!list) return [value, {}];
    const size = Math.min(hub.pageSize, Number(address.searchParams.get("per_page") ?? 30));
    const page = Number(address.searchParams.get("page") ?? 1);
    const items = list.slice((page - 1) * size, page * size);
    address.searchParams.set("page", page + 1);
    const link = page * size < list.length ? { link: `<${address}>; rel="next"` } : {};
    return [Array.isArray(value) ? items : { ...value, items }, link];
  }

  async function answer(request) {
    const address = new URL(request.url, url);
    const log = /^\/logs\/(\d+)$/.exec(address.pathname);
    if (log) return [200, { "content-type": "text/plain" }, hub.runs.find(({ id }) => id === Number(log[1])).log];
    const path = address.pathname.slice(PREFIX.length);
    const match = routes.find(({ method, pattern }) => method === request.method && pattern.test(path));
    if (!match || !address.pathname.startsWith(PREFIX))
      throw new Error(`No route for ${request.method} ${request.url}`);
    const { route } = match;
    const entry = { route };
    hub.requests.push(entry);
    if (request.headers.authorization !== `token ${TOKEN}`) throw refusal(401, "Bad credentials");
    const body = JSON.parse((await text(request)) || "{}");
    match.checkRequest(address.searchParams, body);

    const before = await hub.intercept(route, "before");
    if (before === "drop") return undefined;
    if (before) throw refusal(before.status, before.message, before.headers);
    const given = { ...match.pattern.exec(path).groups, ...Object.fromEntries(address.searchParams), ...body };
    const [value, link] = paged(match.handle(given), address);
    entry.status = request.method === "POST" ? 201 : 200;
    const json = JSON.stringify(match.reply(entry.status, value));
    if ((await hub.intercept(route, "after")) === "drop") return undefined;
    const etag = `"${createHash("sha1")
      .update(json + link.link)
      .digest("hex")}"`;
    if (request.headers["if-none-match"] === etag) entry.status = 304;
    return [entry.status, { "content-type": "application/json", etag, ...link }, entry.status === 304 ? "" : json];
  }

  const server = createServer(async (request, response) => {
    const reply = await answer(request).catch(({ status, headers, message, code }) => {
      if (!status && code !== "ECONNRESET") hub.misfits.push(message);
      return [status ?? 400, { "content-type": "application/json", ...headers }, JSON.stringify({ message })];
    });
    if (reply) response.writeHead(reply[0], reply[1]).end(reply[2]);
    else response.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}${PREFIX}`;
  return Object.assign(hub, {
    env: { GITHUB_API_URL: url, GITHUB_REPOSITORY: "acme/shop", GH_TOKEN: TOKEN },
    close() {
      server.close();
      server.closeAllConnections();
    },
  });
}
