import { finish, plan, shell } from "./calls.js";
import { ownersWorld } from "./owner.js";

/* A project with one failing test, and the README's job on it. Its check is a shell script, which starts at once. */

export const SUMS = {
  ".gitignore": "node_modules\n",
  "check.sh": 'for file in test/*.sh; do sh "$file" || exit 1; done\n',
  "src/add.sh": "add() { echo $(($1 - $2)); }\n",
  "test/add.sh": '. ./src/add.sh\n[ "$(add 1 2)" = 3 ] || { echo "test/add.sh: wrong sum"; exit 1; }\n',
};
export const FIX = "sed -i 's/ - / + /' src/add.sh";
export const CHECKS = [{ run: "sh check.sh" }];

/** The model runs one of these commands before each claim to be done. */
export async function sums(commands, { files, script, env, ...roles } = {}) {
  const executor = ({ index }) => [shell(commands[index] ?? "true"), finish()];
  const planner = () => plan([{ id: "work", checks: CHECKS }]);
  const w = await ownersWorld({ planner, executor, ...roles }, { ...SUMS, ...files }, script, env);
  const keys = (more = {}) => ({ done_when: CHECKS, ...more, workspace: { protect: ["test/**"], ...more.workspace } });
  const activities = [];
  const onActivity = (text) => activities.push(text);
  return {
    ...w,
    keys,
    start: (more, options) => w.run(keys(more), { onActivity, ...options }),
    /** How each run of a check was announced, up to the colon. */
    runs: () => activities.filter((text) => text.startsWith("checking")).map((text) => text.split(":")[0]),
    told: (index) => w.asked("executor")[index].latest,
  };
}
