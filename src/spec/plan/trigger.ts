/** The parts of a plan that say what starts a run, and what follows it. */
import type { FinalState } from '../../protocol/outcomes.ts';

/** It may have several sources, or none. */
export interface TriggerPlan {
  schedule?: { cron: string } | { everyMs: number };
  timezone: string;
  /** Among ticks, or among events of one key. */
  overlap: 'skip' | 'queue' | 'replace' | 'allow';
  catchUpMs: number;
  /** `when`, `key` and the values of `inputs` are CEL. */
  webhook?: { secretEnv: string; when?: string; key?: string; inputs: Record<string, string> };
  /** `key` names a field of each item. */
  poll?: { run: string; everyMs: number; key?: string };
  after?: { loop: string; states: FinalState[] };
  /** A command. The run is a no-op when it exits 1. */
  if?: string;
}

/** `base`, `title`, `branch` and `into` are templates. An absent `base` or `into` is the run's base branch. */
export type DeliveryPlan = { name: string } & (
  | {
      kind: 'pullRequest';
      base?: string;
      remote: string;
      draft: boolean;
      title?: string;
      labels: string[];
      maxOpen?: number;
    }
  | { kind: 'push'; remote: string; branch?: string }
  | { kind: 'merge'; into?: string }
  | { kind: 'run'; run: string; timeoutMs: number }
);

/** It has exactly one of `webhookEnv` and `run`. */
export interface NotifyPlan {
  on: (FinalState | 'approval')[];
  webhookEnv?: string;
  run?: string;
}
