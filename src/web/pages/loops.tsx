import { useState } from 'preact/hooks';
import type { Loop } from '../../protocol/loops.ts';
import { describePoll, remarksOn } from '../../view/loop.ts';
import { firstLine } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { linkTo, runLink } from '../address.ts';
import { useAction, useLoad, useTitle } from '../hooks.ts';
import { Action } from '../parts/action.tsx';
import { Mark, Outside, Prose, When } from '../parts/pieces.tsx';
import { Empty, Pending, Refusal, Stale } from '../parts/states.tsx';
import { visible } from '../text.ts';
import { Outcome, RunNow, type Triggered } from './run-now.tsx';

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export function Loops() {
  const { client } = useAccess();
  const loops = useLoad(() => client.loops.list(), 'loops', 3000);
  useTitle('Loops');
  return (
    <div class="page">
      <h1>Loops</h1>
      {loops.data ? <Stale error={loops.error} /> : <Pending {...loops} />}
      {loops.data?.length === 0 && (
        <div class="card">
          <Empty icon="clock" title="No loops are registered">
            <p>
              Give a spec a <code>trigger</code>, such as a schedule or a webhook, and register it with{' '}
              <code>pawl apply FILE</code>.
            </p>
          </Empty>
        </div>
      )}
      {loops.data?.map((loop) => (
        <LoopCard key={loop.name} loop={loop} reload={loops.reload} />
      ))}
    </div>
  );
}

function LoopCard({ loop, reload }: { loop: Loop; reload(): void }) {
  const { client, control, by } = useAccess();
  const action = useAction();
  const [triggered, setTriggered] = useState<Triggered>();
  const { name, orphaned, paused, pausedReason, problem, recent, nextRuns } = loop;
  const now = Date.now();
  const [tone, standing] = orphaned ? ['bad', 'lost'] : paused ? ['warn', 'paused'] : ['good', 'active'];
  const toggle = () => action.perform(() => client.loops[paused ? 'resume' : 'pause'](name, by).then(reload));
  const onTriggered = (outcome: Triggered) => {
    setTriggered(outcome);
    reload();
  };

  return (
    <section class="card loop" aria-label={name}>
      <div class="heading">
        <div>
          <h2>
            <a href={linkTo(['runs'], { loop: name })} title={loop.spec} data-row>
              {name}
            </a>
            <span class={`pill ${tone}`}>{standing}</span>
          </h2>
          {loop.description && <p class="muted">{visible(loop.description)}</p>}
        </div>
        <div class="buttons">
          {loop.temporalUrl && <Outside url={loop.temporalUrl}>Temporal</Outside>}
          {control && !orphaned && (
            <>
              <Action
                label={paused ? 'Resume' : 'Pause'}
                icon={paused ? 'play' : 'pause'}
                busy={action.busy}
                onPress={toggle}
              />
              <RunNow loop={loop} action={action} onTriggered={onTriggered} />
            </>
          )}
        </div>
      </div>
      <Refusal error={action.error} />
      {triggered && !action.error && <Outcome loop={loop} triggered={triggered} />}
      {paused && pausedReason && (
        <p class="callout warn">
          <Prose text={pausedReason} />
        </p>
      )}
      {problem && (
        <p class="callout bad">
          <Prose text={problem} />
        </p>
      )}
      <dl class="columns">
        <div>
          <dt>Trigger</dt>
          {loop.triggers.map((words) => (
            <dd key={words}>
              <Prose text={words} />
            </dd>
          ))}
          {loop.triggers.length === 0 && <dd>By hand</dd>}
          {loop.hookUrl && (
            <dd>
              <code>{loop.hookUrl}</code>
            </dd>
          )}
        </div>
        <div>
          <dt>Next</dt>
          {paused && <dd class="muted">When it is resumed</dd>}
          {!paused && nextRuns.length === 0 && !loop.poll?.nextAt && <dd class="muted">Not scheduled</dd>}
          {!paused &&
            nextRuns.slice(0, 3).map((time) => (
              <dd key={time}>
                {clock.format(new Date(time))}{' '}
                <span class="muted">
                  <When time={time} />
                </span>
              </dd>
            ))}
          {describePoll(loop, now).map((line, at) => (
            <dd key={at}>{line}</dd>
          ))}
        </div>
        <div>
          <dt>Recent results</dt>
          <dd class="results">
            {recent.length === 0 && <span class="muted">It has not run yet</span>}
            {recent.toReversed().map(({ id, state, reason }) => (
              <a key={id} href={runLink(id)}>
                <Mark status={state} title={`${id}: ${reason}`} />
              </a>
            ))}
          </dd>
          {recent[0] && (
            <dd class="clip">
              <Prose text={firstLine(recent[0].reason)} />
            </dd>
          )}
          {loop.lastSuccessAt && (
            <dd class="muted">
              Last success <When time={loop.lastSuccessAt} />
            </dd>
          )}
          {remarksOn(loop, now).map(({ title, text }) => (
            <dd key={title} class="muted">
              {title}: {text}
            </dd>
          ))}
        </div>
      </dl>
    </section>
  );
}
