import type { Loop } from '../../protocol/loops.ts';
import { remarksOn } from '../../view/loop.ts';
import { firstLine } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { linkTo, runLink } from '../address.ts';
import { useAction, useLoad, useTitle } from '../hooks.ts';
import { Icon } from '../parts/icon.tsx';
import { Mark, Outside, Prose, When } from '../parts/pieces.tsx';
import { Empty, Pending, Refusal, Stale } from '../parts/states.tsx';
import { visible } from '../text.ts';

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
  const { busy, error, perform } = useAction();
  const { name, paused, pausedReason, problem, recent, nextRuns } = loop;
  const toggle = () => perform(() => client.loops[paused ? 'resume' : 'pause'](name, by).then(reload));
  const runNow = () =>
    perform(async () => {
      const run = await client.loops.trigger(name);
      location.assign(run ? runLink(run.id) : linkTo(['runs'], { loop: name }));
    });

  return (
    <section class="card loop" aria-label={name}>
      <div class="heading">
        <div>
          <h2>
            <a href={linkTo(['runs'], { loop: name })} title={loop.spec} data-row>
              {name}
            </a>
            <span class={`pill ${paused ? 'warn' : 'good'}`}>{paused ? 'paused' : 'active'}</span>
          </h2>
          {loop.description && <p class="muted">{loop.description}</p>}
        </div>
        <div class="buttons">
          {loop.temporalUrl && <Outside url={loop.temporalUrl}>Temporal</Outside>}
          {control && (
            <>
              <button type="button" aria-busy={busy} onClick={toggle}>
                <Icon name={paused ? 'play' : 'pause'} /> {paused ? 'Resume' : 'Pause'}
              </button>
              <button type="button" aria-busy={busy} onClick={runNow}>
                <Icon name="play" /> Run now
              </button>
            </>
          )}
        </div>
      </div>
      <Refusal error={error} />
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
          {(paused || nextRuns.length === 0) && (
            <dd class="muted">{paused ? 'When it is resumed' : 'Not scheduled'}</dd>
          )}
          {!paused &&
            nextRuns.slice(0, 3).map((time) => (
              <dd key={time}>
                {clock.format(new Date(time))}{' '}
                <span class="muted">
                  <When time={time} />
                </span>
              </dd>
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
          {recent[0] && <dd class="clip">{visible(firstLine(recent[0].reason))}</dd>}
          {loop.lastSuccessAt && (
            <dd class="muted">
              Last success <When time={loop.lastSuccessAt} />
            </dd>
          )}
          {remarksOn(loop, Date.now()).map(({ title, text }) => (
            <dd key={title} class="muted">
              {title}: {text}
            </dd>
          ))}
        </div>
      </dl>
    </section>
  );
}
