import { plural } from "../base/text.js";
import { worded } from "./worded.js";

export const STRATEGIES = {
  race_started: (event: { subject: string; racers: number }) =>
    worded("turn", `${event.subject}: ${event.racers} racers start from the same files.`),
  /** `cause` is why it has lost. With neither that nor `won`, it was ended because another had won. */
  racer_ended: (event: {
    subject: string;
    racer: string;
    thread: string;
    spent: string;
    won?: boolean;
    cause?: string;
  }) => {
    const ending = event.cause ? `lost: ${event.cause}` : "was ended, as another had won.";
    const effort = `${event.spent}, thread ${event.thread.slice(0, 8)}`;
    return worded("turn", `${event.subject}: ${event.racer} (${effort}) ${event.won ? "won." : ending}`);
  },
  racer_leads: (event: { subject: string; racer: string; score: string }) =>
    worded("turn", `${event.subject}: ${event.racer} has the best attempt so far, which passes ${event.score}.`),
  items_not_raced: (event: { group: string; tool: string }) =>
    worded("notice", `The items of ${event.group} are not raced, as racers could not use ${event.tool}.`),
  escalated: (event: { subject: string; from: string; to: string }) =>
    worded("turn", `${event.subject}: ${event.to} takes over from ${event.from}.`),
  number_measured: (event: { subject: string; value: string; when: "start" | "end"; runs: number }) => {
    const what = event.when === "start" ? "The number starts at" : "Measured afresh, the number is";
    return worded("round", `${event.subject}: ${what} ${event.value}, by ${plural(event.runs, "run")}.`);
  },
  round_ended: (event: { subject: string; account: string }) => worded("round", `${event.subject}: ${event.account}`),
};
