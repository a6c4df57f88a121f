import parseDuration from "parse-duration";

/* An agent with its own login reports a usage limit in free text, and usually says when the limit lifts. */

const SAYS_LIMIT =
  /usage.?limit|hit your [\w -]{0,30}limit|(session|weekly|daily|hour) limit reached|exhausted your .{0,20}(quota|capacity)/i;
const FIRST_WAIT_MS = 5 * 60_000;
const LONGEST_WAIT_MS = 60 * 60_000;
const DAY_MS = 86_400_000;
/** The provider's clock may be behind this machine's. */
const MARGIN_MS = 2000;

export const isUsageLimit = (text: string): boolean => SAYS_LIMIT.test(text);

/** @param earlierWaits How many waits in a row came before. If the text gives no time, each wait is longer. */
export function msUntilLimitLifts(text: string, now: number, earlierWaits: number): number {
  const stated = statedWait(text, now);
  const guess = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** earlierWaits);
  // A time that has just passed is read as tomorrow's, and more likely means that the limit is about to lift.
  const isBelievable = stated > 0 && stated < 32 * DAY_MS && !(stated < DAY_MS && stated > DAY_MS - FIRST_WAIT_MS);
  return isBelievable ? stated + MARGIN_MS : guess;
}

function statedWait(text: string, now: number): number {
  const epoch = /\|(\d{10})\b/.exec(text)?.[1];
  if (epoch) return Number(epoch) * 1000 - now;
  const span = /\b(?:again in|resets? (?:in|after)) ((?:\d+(?:\.\d+)? ?(?:d|h|m|s)[a-z]*[, ]*(?:and )?)+)/i.exec(
    text,
  )?.[1];
  if (span) return parseDuration(span) ?? 0;

  const clock =
    /\b(?:resets?|again)(?: at| on)? (?:([a-z]{3,9}) (\d\d?)(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?(\d\d?)(?::(\d\d))?\s?([ap]m)?(?: \(([\w/+-]+)\))?/i;
  const [, month, day, year, hour, minute, half, zone] = clock.exec(text) ?? [];
  if (!hour || !(minute || half)) return 0;
  const wall = wallClock(now, zone);
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour);
  const then = new Date(month ? Date.parse(`${month} ${day} ${year ?? wall.getUTCFullYear()} UTC`) : wall);
  then.setUTCHours(hours, Number(minute ?? 0), 0, 0);
  if (month && !year && then < wall) then.setUTCFullYear(then.getUTCFullYear() + 1);
  const wait = then.getTime() - wall.getTime();
  return wait > 0 || month ? wait : wait + DAY_MS;
}

/** The wall-clock time in `zone`, or else in this machine's zone, expressed as if it were UTC. */
function wallClock(now: number, zone: string | undefined): Date {
  const timeZone = zone === "UTC" || Intl.supportedValuesOf("timeZone").includes(zone ?? "") ? zone : undefined;
  return new Date(`${new Date(now).toLocaleString("sv-SE", { timeZone }).replace(" ", "T")}Z`);
}
