import { UsageError } from "../base/errors.js";
import type { DriveOptions } from "../graph/drive.js";
import type { ThreadStatus } from "../status/describe.js";
import { announceFailure } from "../status/notify.js";
import { openThread, readStatus } from "../status/read.js";
import type { ThreadServices } from "./services.js";

/** Drives a thread in this process. On an error, it calls the owner's `notify` hook and then rethrows. */
export async function announcingFailure(
  services: ThreadServices,
  id: string,
  options: DriveOptions,
  drive: (options: DriveOptions) => Promise<ThreadStatus>,
): Promise<ThreadStatus> {
  const thread = await openThread(services, id);
  const { job } = thread.state;
  if (!job.notify) return drive(options);
  let status = await readStatus(services, thread);
  const onStatus = (latest: ThreadStatus) => {
    status = latest;
    options.onStatus?.(latest);
  };
  return drive({ ...options, onStatus }).catch(async (error) => {
    // A usage error means that nothing started, so there is no stop to announce.
    if (!(error instanceof UsageError)) await announceFailure(services, { job, status }, error);
    throw error;
  });
}
