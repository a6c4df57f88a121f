import prettyMs from "pretty-ms";

export const count = (value: number) => value.toLocaleString("en-US");
export const compact = (value: number) =>
  value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const span = (ms: number) => (ms < 1000 ? "0s" : prettyMs(ms, { unitCount: 2, secondsDecimalDigits: 0 }));
export const moment = (iso: string) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const clock = (iso: string) => new Date(iso).toLocaleTimeString(undefined, { hourCycle: "h23" });

export const money = (value: number, currency: string) =>
  `${value.toLocaleString("en-US", { maximumFractionDigits: value < 1 ? 4 : 2 })} ${currency}`;

export const nameOf = ({ name, thread }: { name: string | null; thread: string }) => name ?? thread.slice(0, 8);

/** Spells out characters that cannot be seen, or that reorder others. JSON stays JSON, with the same value. */
export const exact = (text: string) =>
  text.replace(/(?![\n\t ])[\p{C}\p{Z}]/gu, (hidden) =>
    hidden
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
