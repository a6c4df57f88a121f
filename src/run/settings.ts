import type { Lease } from "../db/lease.js";
import { saveSettings } from "../db/threads.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { type Model, type Providers, type Role, resolveModel } from "../models/resolve.js";

/** A thread's settings while a run holds it, and the models that follow from them. */
export class RunSettings {
  readonly #models = new Map<Role, Model>();
  #current: Settings;

  constructor(
    private readonly lease: Lease,
    private readonly providers: Providers,
    stored: string,
  ) {
    this.#current = JSON.parse(stored);
  }

  get current(): Readonly<Settings> {
    return this.#current;
  }

  async change(change: Settings): Promise<void> {
    this.#current = { ...this.#current, ...change };
    this.#models.clear();
    await saveSettings(this.lease, JSON.stringify(this.#current));
  }

  /** A job does not change during a run, so its models are resolved once. */
  model(role: Role, job: Job): Model {
    const model = this.#models.get(role) ?? resolveModel(role, job, this.#current, this.providers);
    this.#models.set(role, model);
    return model;
  }
}
