export const FREE_SPACE = `
  -- Each step rewrites its thread's row. Postgres clears a page's old versions only once its free space is below this
  -- reserve. With the default, a row of 1.5 KB leaves each page just before that, and the table grows with every step.
  alter table longhaul.threads set (fillfactor = 50);
`;
