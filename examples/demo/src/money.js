/** "12.34" becomes 1234. */
export function toCents(text) {
  return Math.floor(Number(text) * 100);
}
