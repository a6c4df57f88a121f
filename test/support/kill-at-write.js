// Loaded with --import. Kills the process, as `kill -9` would, the moment its KILL_AT_WRITE-th write has committed.
import pg from "pg";

const send = pg.Client.prototype.query;
let left = Number(process.env.KILL_AT_WRITE);

pg.Client.prototype.query = async function (sql, ...rest) {
  const result = await send.call(this, sql, ...rest);
  if (/(insert into|update) longhaul\.|longhaul\.(save_|reserve|settle)/.test(sql) && --left === 0)
    process.kill(process.pid, "SIGKILL");
  return result;
};
