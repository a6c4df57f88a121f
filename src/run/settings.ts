import type { Lease } from "../db/lease.js";
import { saveSettings } from "../db/threads.js";
import { withExecutor } from "../job/executors.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import type { Model, Providers, Role } from "../models/resolve.js";
import { modelFor } from "../models/roles.js";

/** A thread's settings while a run holds it, and the models that follow from them. */
export class RunSettings {
  readonly #models = new Map<string, Model>();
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

  /**
   * Returns the model for a role. A job does not change during a run, so its models are cached.
   * @param escalations How many times the current milestone has been escalated to a stronger model.
   */
  model(role: Role, job: Job, escalations = 0, requested?: string): Model {
    const stronger = role === "executor" || role === "delegate" ? job.models.escalate?.[escalations - 1] : undefined;
    const key = `${role} ${stronger ? escalations : 0} ${requested}`;
    const providers = stronger ? { env: this.providers.env } : this.providers;
    const model =
      this.#models.get(key) ?? modelFor(role, withExecutor(job, stronger), this.#current, providers, requested);
    this.#models.set(key, model);
    return model;
  }
}
