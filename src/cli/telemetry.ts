/**
 * Starts exporting over OTLP if the standard variables name an endpoint. Returns a function that flushes and stops the
 * export.
 */
export async function startTelemetry(): Promise<() => Promise<void>> {
  const { env } = process;
  const wanted = (signal: string) => env.OTEL_EXPORTER_OTLP_ENDPOINT || env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`];
  if (!wanted("TRACES") && !wanted("METRICS")) return async () => {};
  // The SDK would send a signal that has no endpoint to its default one, which nobody has asked for.
  for (const signal of ["TRACES", "METRICS"]) if (!wanted(signal)) env[`OTEL_${signal}_EXPORTER`] ??= "none";
  env.OTEL_LOGS_EXPORTER ??= "none";
  env.OTEL_SERVICE_NAME ??= "longhaul";
  // The `process` detector is left out, because it reports the command line.
  env.OTEL_NODE_RESOURCE_DETECTORS ??= "env,host,serviceinstance";
  // The SDK is a CommonJS package, so once it is bundled it has only a default export.
  const { default: otel } = await import("@opentelemetry/sdk-node");
  const sdk = new otel.NodeSDK();
  sdk.start();
  // A collector that is down must not change a job's exit code.
  return () => sdk.shutdown().catch(() => {});
}
