import { call, shell } from "./calls.js";

export const START = "git init -q && git add -A && git commit -qm start";
export const TEXT = "one\ntwo\nthree\nfour\nfive\nsix\n";
export const FILES = { ".gitignore": ".env*\nbuild\n", text: TEXT, other: "other\n" };
export const ask = call("ask_human", { question: "Go on?" });
export const edit = (from, to) => shell(`sed -i.bak s/${from}/${to}/ text && rm text.bak`);
