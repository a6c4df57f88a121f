import type { Env } from "../base/environment.js";
import { PROVIDER_NAMES } from "../job/models.js";
import type { Settings } from "../job/settings.js";
import { addressIn, PROVIDERS, vendorOf } from "./providers.js";

/* A thread remembers the model and the addresses of the shell that last ran it. It never remembers a key. */

const OTHER_VENDORS = PROVIDER_NAMES.filter((provider) => vendorOf(provider) !== "openai");

type Remembered = NonNullable<Settings["environment"]>;

export function rememberedFrom(env: Env, settings: Settings): Remembered {
  const full = withRemembered(env, settings);
  const addresses = Object.fromEntries(OTHER_VENDORS.map((vendor) => [vendor, addressIn(full, vendor)]));
  return { model: full.LONGHAUL_MODEL, baseUrl: addressIn(full, "openai"), addresses };
}

/** Returns the environment, with its missing variables filled in from what the thread remembers. */
export function withRemembered(env: Env, { environment = {} }: Settings): Env {
  const filled: Record<string, string | undefined> = {
    ...env,
    LONGHAUL_MODEL: env.LONGHAUL_MODEL || environment.model,
  };
  for (const [vendor, address] of addressesOf(environment)) {
    const [variable = ""] = PROVIDERS[vendor].addressVariables;
    if (!addressIn(env, vendor)) filled[variable] = address;
  }
  return filled;
}

/** A thread from a person's shell keeps that shell's model. The worker's keys go only to the worker's own addresses. */
export function workerEnvironment(env: Env, { host, environment = {} }: Settings): Env {
  const addresses = addressesOf(environment);
  if (!host || !(environment.model || addresses.some(([, address]) => address))) return env;
  const kept: Record<string, string | undefined> = { ...env, LONGHAUL_MODEL: undefined };
  for (const [vendor, address] of addresses) {
    if (address === addressIn(env, vendor)) continue;
    const { addressVariables, keyVariables } = PROVIDERS[vendor];
    for (const variable of [...addressVariables, ...keyVariables]) kept[variable] = undefined;
  }
  return kept;
}

function addressesOf({ baseUrl, addresses }: Remembered) {
  return [["openai", baseUrl] as const, ...OTHER_VENDORS.map((vendor) => [vendor, addresses?.[vendor]] as const)];
}
