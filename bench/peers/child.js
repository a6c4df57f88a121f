// The child's side of `startAgent`.
export const task = JSON.parse(process.argv[2]);

process.on("message", ({ collect }) => {
  if (collect) globalThis.gc();
  const { user, system } = process.cpuUsage();
  const { heapUsed, rss } = process.memoryUsage();
  process.send({
    cpuMs: (user + system) / 1000,
    peakMb: process.resourceUsage().maxRSS / 1024,
    heapMb: heapUsed / 1e6,
    rssMb: rss / 1e6,
  });
});

export async function work(run) {
  process.send("ready");
  await run();
  process.exit();
}
