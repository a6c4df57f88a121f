/**
 * Like `AbortSignal.timeout`, but safe to pass to `AbortSignal.any`. That function holds its signals weakly, and so
 * does Node's own timer, so a garbage collection would cancel the time limit.
 */
export function timeLimit(ms: number): AbortSignal {
  const limit = new AbortController();
  setTimeout(() => limit.abort(new DOMException("The time limit has passed.", "TimeoutError")), ms).unref();
  return limit.signal;
}
