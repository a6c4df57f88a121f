import type { Outage } from "../job/settings.js";

export const describeOutage = ({ since, next_try, problem }: Outage): string =>
  `The provider has been failing since ${since}. The next try is at ${next_try}. ${problem}`;
