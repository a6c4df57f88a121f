import { finish, write } from "./calls.js";

export const itemOf = ({ text }) => /^Current milestone: [^:]+: Do (.*)$/m.exec(text)[1];

/** A milestone that is done for an item when out/ holds a file of the item's name. */
export const each = (for_each, more) => ({
  id: "all",
  title: "Do {item}",
  for_each,
  checks: [{ file: "out/{stem}" }],
  ...more,
});

/** An executor that does any such item in one step. */
export const doing = (request) => [write(`out/${itemOf(request)}`), finish(`Did ${itemOf(request)}`)];
