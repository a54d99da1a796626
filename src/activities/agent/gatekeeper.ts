/** Answers an agent that asks leave to act: by the rules if they say, and otherwise as `approvals.otherwise` does. */
import { join } from 'node:path';
import { oneLine } from '../../protocol/text.ts';
import { confine, howToAllow, ruleOn } from '../../runtimes/permissions/rules.ts';
import type { Action, Permission } from '../../runtimes/runtime.ts';
import type { AgentPlan, ApprovalsPlan } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { Stopper } from '../attempt/stopper.ts';
import { askPerson } from '../notify.ts';
import { commitForReading } from '../workspace/edits.ts';

/** An agent that a rule or a person keeps denying is not getting anywhere, and may be looking for a way round. */
const MAX_DENIALS = { running: 3, total: 20 };

export interface Gatekeeping {
  agent: AgentPlan;
  root: string;
  sessionId: string;
  /** Aborts when the conversation ends. */
  signal: AbortSignal;
  classify(action: Action): Promise<Permission>;
  onTooManyDenials(reason: string): void;
}

export class Gatekeeper {
  private readonly denials: { running: number; total: number };
  private queue: Promise<unknown> = Promise.resolve();
  private asked = 0;

  constructor(
    private readonly attempt: Attempt,
    private readonly options: Gatekeeping,
  ) {
    // A judge's or a classifier's refusals are not the maker's.
    this.denials = this.counts ? { ...attempt.run.denials } : { running: 0, total: 0 };
  }

  /** One at a time, so that a person has one question before them. Never rejects: an error denies. */
  permit(action: Action): Promise<Permission> {
    const answer = this.queue
      .then(() => this.decide(action))
      .catch((error): Permission => {
        this.attempt.services.log.error({ err: error }, 'could not decide on an action');
        return { allowed: false, reason: 'Pawl could not decide on this action.' };
      })
      .then((permission) => {
        if (permission.allowed) this.noteProgress();
        else if (!this.options.signal.aborted) this.noteDenial(action, permission);
        return permission;
      });
    this.queue = answer;
    return answer;
  }

  /** Resolves when no question is open. */
  idle(): Promise<unknown> {
    return this.queue;
  }

  noteProgress(): void {
    if (this.denials.running === 0) return;
    this.denials.running = 0;
    this.save();
  }

  /** Records a refusal without counting it, and returns the action as it may be shown. */
  noteRefusal(tool: string, summary: string, reason: string): string {
    const { attempt, options } = this;
    const impactSummary = oneLine(attempt.mask(`${tool} ${summary}`), 300);
    attempt.journal.emit(
      'control.denied',
      { capabilityId: tool, impactSummary, reason: oneLine(attempt.mask(reason), 500) },
      options.sessionId,
    );
    return impactSummary;
  }

  private noteDenial(action: Action, { reason, byMode }: Permission): void {
    const { denials, attempt, options } = this;
    const shown = this.noteRefusal(action.tool, describe(action), reason);
    if (byMode) return;
    denials.running += 1;
    denials.total += 1;
    this.save();
    if (denials.running < MAX_DENIALS.running && denials.total < MAX_DENIALS.total) return;
    const how =
      denials.running >= MAX_DENIALS.running
        ? `${denials.running} actions running`
        : `${denials.total} actions`;
    const advice = attempt.mask(howToAllow(action, { ...options.agent, root: options.root }, attempt.env));
    options.onTooManyDenials(
      `it was denied ${how} under agent.approvals. The last was: ${shown}\nTo allow that, ${advice}. Then start a new run.`,
    );
  }

  private get counts(): boolean {
    return this.attempt.step.sessionId === this.options.sessionId && this.attempt.state.next.kind === 'step';
  }

  private save(): void {
    if (this.counts) this.attempt.journal.note({ denials: { ...this.denials } });
  }

  private async decide(action: Action): Promise<Permission> {
    const { agent, root, signal, classify } = this.options;
    if (signal.aborted) return { allowed: false, reason: 'The step is ending.' };
    const ruled = ruleOn(action, { ...agent, root });
    if (ruled) return ruled;
    if (agent.approvals?.otherwise === 'ask') return this.askPerson(action, agent.approvals);
    if (agent.approvals?.otherwise === 'classify') return classify(action);
    if (agent.approvals?.otherwise === 'allow') return confine(action, root, this.attempt.env);
    const note = join(root, '.pawl-run/BLOCKED.md');
    return {
      allowed: false,
      reason: `No rule in agent.approvals.allow covers this. Find another way, or say what you need in ${note} and stop.`,
    };
  }

  private async askPerson(action: Action, { timeoutMs }: ApprovalsPlan): Promise<Permission> {
    const { attempt, options } = this;
    const { journal, run } = attempt;
    const { store } = attempt.services;
    const id = `a${attempt.step.lease}.${++this.asked}`;
    const summary = `${action.tool} ${describe(action)}`;
    const asked = {
      id,
      kind: 'action' as const,
      sessionId: options.sessionId,
      subject: action.tool,
      summary,
      // What it asks to run may be a file that it has only just written.
      checkpoint: await commitForReading(attempt.workspace, options.root, attempt.state.position),
    };
    await askPerson(attempt, asked, timeoutMs);

    const patience = new Stopper(options.signal).after(timeoutMs, 'expired');
    const answered = async () => ((await store.runs.get(run.id))?.approval?.id === id ? undefined : true);
    await attempt.clock
      .pausedFor(store.until(run.id, answered, patience.signal))
      .finally(() => patience.dispose());
    journal.write({ kind: 'answered', decision: 'expired' });
    await journal.flush();

    const { decision, message } = (await store.approvals.ofRun(run.id)).find((each) => each.id === id) ?? {};
    if (decision === 'approved') return { allowed: true, reason: 'A person approved it.' };
    return {
      allowed: false,
      reason:
        decision === 'rejected'
          ? `A person rejected this. ${message ?? ''}`.trim()
          : 'Nobody answered in time.',
    };
  }
}

function describe({ command, url, paths, args }: Action): string {
  return command ?? url ?? (paths?.join(', ') || JSON.stringify(args ?? null));
}
