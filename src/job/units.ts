import parseDuration from "parse-duration";
import prettyMs from "pretty-ms";

/** Readers for amounts, durations and dates as people type them. Each throws a clear error rather than guess. */

const SCALES: Record<string, number> = { "": 1, k: 1e3, m: 1e6, b: 1e9 };

/** `2000000`, `2_000_000`, `2,000,000`, `2M` and `1.5k`. */
export function readAmount(value: string | number): number {
  if (typeof value === "number") return value;
  const match = /^(\d+(?:_\d+)*|[1-9]\d{0,2}(?:[, \u00a0\u202f]\d{3})+|)(\.\d+)?\s*([kmb]?)$/i.exec(value.trim());
  const [, whole = "", fraction = "", scale = ""] = match ?? [];
  if (!whole && !fraction) throw new Error(`"${value}" is not an amount. Write it like 1500, 1.5, 2_000_000 or 2M`);
  return Number((Number(whole.replace(/\D/g, "") + fraction) * (SCALES[scale.toLowerCase()] ?? 1)).toPrecision(15));
}

/** Reads an amount that is not tokens. Millions are implausible here, so `5m` is refused as a slip for minutes. */
export function readSmallAmount(value: string | number): number {
  if (/[mb]\s*$/i.test(String(value)))
    throw new Error(`"${value}" could be an amount or a time. Write the number in full`);
  return readAmount(value);
}

/** Reads `512 MB`, `2G` or `1.5GiB` as bytes. A bare number means bytes, and a size below 1 MB is refused as a slip. */
export function readSize(value: string | number): number {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?$/i.exec(String(value).trim()) ?? [];
  const bytes = Math.round(Number(number) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit.toLowerCase()));
  if (!(bytes >= 1_000_000)) throw new Error(`"${value}" is not a size of 1 MB or more. Write it like 512 MB or 4 GB`);
  return bytes;
}

/** `yes`, `off` and their like. Undefined for any other word. */
export const readSwitch = (word: string): boolean | undefined =>
  /^(yes|no|on|off|true|false)$/i.test(word) ? /^(yes|on|true)$/i.test(word) : undefined;

const DURATION =
  /^(\d+(\.\d+)?\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)(,? and |,? *))+$/i;

/** `90 min`, `1h30m` and `1.5 hours`, in milliseconds. */
export function durationMs(value: string | number): number {
  const text = String(value).trim();
  if (/^[\d.]+$/.test(text)) throw new Error(`${text} needs a unit: ${text}s, ${text}m or ${text}h`);
  // The library finds a number in almost anything ("soon 5", "1:30"), so the shape is tested first.
  const ms = text.length < 100 && DURATION.test(text) ? parseDuration(text) : null;
  if (!ms || ms < 1) throw new Error(`"${text}" is not a duration. Write it like 45s, 90 min or 1h30m`);
  return Math.round(ms);
}

/** Formats a duration in the canonical form in which it is stored and shown. */
export function formatDuration(ms: number): string {
  return prettyMs(ms, { hideYear: true, separateMilliseconds: true });
}

const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|,?\s+)(.+))?$/i;
const YEAR_LAST = /^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})\b/;
const MONTH_NAME = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec/i;
const STATED_ZONE = /\b(utc?|gmt|[ecmp][sd]t)\b|\d\s*z$|:[\d.]+\s*([ap]m)?\s*[+-]\d/i;

/**
 * A date that can be read only one way, as an ISO instant.
 * @param zone The time zone of a date that states none, such as Europe/Berlin. Default: this machine's.
 */
export function readInstant(value: string, zone?: string): string {
  const text = value.trim().replace(YEAR_LAST, withYearFirst);
  const numeric = YEAR_FIRST.exec(text);
  const named = MONTH_NAME.test(text) && /\b\d{4}\b/.test(text);
  const written = numeric ? `${numeric.slice(1, 4).join("/")} ${numeric[4] ?? ""}` : text;
  const ms = zone && !STATED_ZONE.test(text) ? inZone(Date.parse(`${written} UTC`), zone) : Date.parse(written);
  // `Date.parse` turns February 30 into March.
  const [year = 0, month = 1, day = 1] = numeric?.slice(1, 4).map(Number) ?? [];
  const exists = new Date(Date.UTC(year, month - 1, day)).getUTCDate() === day;
  if ((!numeric && !named) || !exists || Number.isNaN(ms)) {
    throw new Error(`"${value.trim()}" is not a date that can be read only one way. Write it like 2027-01-04T09:00Z`);
  }
  return new Date(ms).toISOString();
}

/** A date such as 03/04/2027 stays as it is, because either number may be its month. */
function withYearFirst(date: string, first: string, second: string, year: string): string {
  const [month, day] = [Number(first), Number(second)].sort((a, b) => a - b) as [number, number];
  return day > 12 || day === month ? `${year}-${month}-${day}` : date;
}

/** Converts a wall-clock time in this zone, given as if it were UTC, to the real instant. */
function inZone(clockMs: number, timeZone: string): number {
  if (Number.isNaN(clockMs)) return clockMs;
  const offsetAt = (ms: number) => Date.parse(`${new Date(ms).toLocaleString("sv-SE", { timeZone })}Z`) - ms;
  return clockMs - offsetAt(clockMs - offsetAt(clockMs));
}

/** The longest delay that a timer accepts. A timer with a longer delay fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
