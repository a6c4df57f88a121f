/** Divides a number of cents between people. */
export function split(cents, people) {
  return Array.from({ length: people }, () => Math.round(cents / people));
}
