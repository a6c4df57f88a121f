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

/** The cost, or without a price, the tokens. */
export const spending = ({ tokens, cost }: { tokens: number; cost: number | null }, currency: string) =>
  cost === null ? `${compact(tokens)} tokens` : money(cost, currency);

export const nameOf = ({ name, thread }: { name: string | null; thread: string }) => name ?? thread.slice(0, 8);

/** Spells out characters that cannot be seen, or that reorder others. JSON stays JSON, with the same value. */
export const exact = (text: string) =>
  text.replace(/(?![\n\t ])[\p{C}\p{Z}]/gu, (hidden) =>
    hidden
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );

/** Spells out the characters that reorder text or control a terminal, and leaves joiners and odd blanks to prose. */
export const inOrder = (text: string) => text.replace(/(?![\n\r\t])[\p{Bidi_Control}\p{Cc}]/gu, exact);

/** An amount of money without the sign or the code that people type around it. */
export const bareAmount = (typed: string | undefined, currency: string) =>
  typed
    ?.replace(
      new RegExp(`^\\s*${currency === "USD" ? "(US)?\\$" : "$^"}|\\b${currency.replace(/\W/g, "")}\\s*$`, "gi"),
      "",
    )
    .trim();
