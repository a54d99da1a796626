/** Prometheus metrics. Gauges are read from the store, so every server of a fleet gives the same; counters are this process's. */

import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { EngineContext } from '../../engine/context.ts';
import { thisBuild } from '../../protocol/build.ts';
import { WORKER_STATES } from '../../protocol/fleet.ts';
import { LIVE_STATES } from '../../protocol/outcomes.ts';
import type { NewEvent } from '../../run/draft.ts';
import type { RunRecord } from '../../run/record.ts';

export interface ActivityReport {
  runId: string;
  activity: string;
  /** The kind of its result, such as `worked`, or a gate's status; else `done` or `error`. */
  outcome: string;
  turn?: number;
  startedAt: number;
  endedAt: number;
}

const BUCKETS_S = [0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600];

export class Metrics {
  private readonly registry = new Registry();
  private scraped = false;

  private readonly runs = this.gauge('runs', 'Live runs', ['state']);
  private readonly unplaced = this.gauge('runs_unplaced', 'Live runs that no worker can take', []);
  private readonly approvals = this.gauge('approvals_open', 'Questions that wait for a person', []);
  private readonly workers = this.gauge('workers', "A fleet's workers", ['state']);
  private readonly finished = this.counter('runs_finished', 'Runs that ended', ['loop', 'state']);
  private readonly turns = this.counter('turns', 'Turns begun', ['loop']);
  private readonly gates = this.counter('gates', 'Gates that gave an answer', ['loop', 'status']);
  private readonly tokens = this.counter('tokens', 'Tokens that agents and judges reported', [
    'loop',
    'kind',
  ]);
  private readonly cost = this.counter('cost_usd', 'Cost that agents and judges reported', ['loop']);
  private readonly takeovers = this.counter('takeovers', 'Runs moved from a lost worker', []);
  private readonly activities = new Histogram({
    name: 'pawl_activity_seconds',
    help: 'How long activities took',
    labelNames: ['activity', 'outcome'],
    buckets: BUCKETS_S,
    registers: [this.registry],
  });

  constructor() {
    this.gauge('build_info', 'Always 1', ['version']).set({ version: thisBuild().version }, 1);
  }

  onEvent({ loop }: RunRecord, { type, data }: NewEvent): void {
    if (type === 'loop.finished') this.finished.inc({ loop, state: data.state });
    else if (type === 'loop.turn.started') this.turns.inc({ loop });
    else if (type === 'gate.completed') this.gates.inc({ loop, status: data.status });
    else if (type === 'loop.placed' && data.from !== undefined) this.takeovers.inc();
    else if (type === 'runtime.turn.completed' || type === 'runtime.turn.failed') {
      // A counter throws on a negative amount, and these come from another program.
      const amount = (reported: number | null) => Math.max(0, reported ?? 0) || 0;
      this.tokens.inc({ loop, kind: 'input' }, amount(data.usage.inputTokens));
      this.tokens.inc({ loop, kind: 'output' }, amount(data.usage.outputTokens));
      this.cost.inc({ loop }, amount(data.usage.costUsd));
    }
  }

  onActivity({ activity, outcome, startedAt, endedAt }: ActivityReport): void {
    this.activities.observe({ activity, outcome }, (endedAt - startedAt) / 1000);
  }

  async scrape(engine: EngineContext): Promise<string> {
    // The process's own keep a timer going, which a service that nobody scrapes can do without.
    if (!this.scraped) collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    this.scraped = true;
    const [runs, workers] = await Promise.all([
      engine.store.runs.list({ live: true }),
      engine.hosting.workers(),
    ]);
    for (const state of LIVE_STATES)
      this.runs.set({ state }, runs.filter((run) => run.state === state).length);
    this.unplaced.set(runs.filter((run) => run.unplacedSince !== undefined).length);
    this.approvals.set(runs.filter((run) => run.approval).length);
    for (const state of engine.hosting.shared ? WORKER_STATES : [])
      this.workers.set({ state }, workers.filter((worker) => worker.state === state).length);
    return this.registry.metrics();
  }

  private gauge<Label extends string>(name: string, help: string, labelNames: Label[]) {
    return new Gauge({ name: `pawl_${name}`, help, labelNames, registers: [this.registry] });
  }

  private counter<Label extends string>(name: string, help: string, labelNames: Label[]) {
    return new Counter({ name: `pawl_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}
