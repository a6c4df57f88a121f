/* The interface to a forge, a service that hosts repositories, such as GitHub. */

export interface Issue {
  number: number;
  title: string;
  body: string;
  author: string;
  isOpen: boolean;
}

/** A later comment has a higher id. */
export interface Comment {
  id: number;
  author: string;
  body: string;
}

export interface Pull {
  number: number;
  url: string;
  state: "open" | "merged" | "closed";
  isDraft: boolean;
  body: string;
  /** The branch that it is to be merged into. */
  base: string;
}

export interface NewPull {
  head: string;
  base: string;
  title: string;
  body: string;
  draft: boolean;
}

/** What a reviewer has said of a pull request, or of a line in it. */
export interface PullReview {
  key: string;
  author: string;
  text: string;
  approves: boolean;
}

export interface FailedRun {
  key: string;
  name: string;
  /** Returns the part of the run's log that explains the failure. */
  readLog(): Promise<string>;
}

/** Pull requests and issues share their numbers, and both take comments. */
export interface Forge {
  /** As `owner/name`. */
  readonly repository: string;
  /** `mayPush` is false only if the token is known to lack that right. */
  about(): Promise<{ defaultBranch: string; mayPush: boolean }>;
  canWrite(user: string): Promise<boolean>;
  issue(number: number): Promise<Issue>;
  /** Returns the open issues that match, oldest first. */
  findIssues(query: string): Promise<Issue[]>;
  /** The address of an open pull request that says that it closes this issue. */
  pullThatCloses(issue: number): Promise<string | undefined>;
  comments(number: number): Promise<Comment[]>;
  addComment(number: number, body: string): Promise<Comment>;
  /** Shows that a comment has been acted on. Doing it twice is harmless. */
  acknowledge(comment: number): Promise<void>;
  /** The newest pull request from this branch, open or not. */
  pullFrom(branch: string): Promise<Pull | undefined>;
  openPull(pull: NewPull): Promise<Pull>;
  setPullText(number: number, body: string): Promise<void>;
  /** Oldest first. */
  reviews(pull: number): Promise<PullReview[]>;
  failedRuns(commit: string): Promise<FailedRun[]>;
}
