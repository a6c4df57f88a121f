import { EXIT_CODES, say } from "./output.js";

/* What `serve` and `worker` share. */

/** `npm` and `npx` pass a terminal's Ctrl-C on, so one key press can arrive twice. */
export const SAME_PRESS_MS = 300;

export const sayWithTime = (text: string): void => say(`${new Date().toISOString().slice(0, 19)}Z  ${text}`);

/** Resolves at the first SIGTERM or Ctrl-C. The second exits at once, which is as safe as any other crash. */
export function untilSignalled(): Promise<void> {
  return new Promise((resolve) => {
    let first: number | undefined;
    const onSignal = () => {
      if (first === undefined)
        say("Stopping. Each run goes back to the queue once its call has finished. Signal again to exit at once.");
      first ??= performance.now();
      if (performance.now() - first > SAME_PRESS_MS) process.exit(EXIT_CODES.paused);
      resolve();
    };
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, onSignal);
  });
}
