export const WRITTEN_JOB = `
  -- The job as its owner last wrote it whole, without the flags of any run. It is not known for older threads.
  alter table longhaul.threads add column written_job text;
`;
