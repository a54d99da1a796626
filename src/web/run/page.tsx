/** One run: whose it is, where it stands, its turns, and what a person can do next. */

import { useMemo, useState } from 'preact/hooks';
import { messageOf } from '../../protocol/errors.ts';
import { linkTo } from '../address.ts';
import { useTitle } from '../hooks.ts';
import { Prose } from '../parts/pieces.tsx';
import { codeOf, Empty, Pending, Stale } from '../parts/states.tsx';
import { useChildren } from './children.tsx';
import { Budgets, Deliveries, Details, Lineage, Sessions } from './facts.tsx';
import { GateGrid, Metrics } from './gates.tsx';
import { Header } from './header.tsx';
import { PullRequest } from './pull-request.tsx';
import { Rerun } from './rerun.tsx';
import { Status } from './status.tsx';
import { Timeline } from './timeline.tsx';
import { useRun } from './watch.ts';
import { Work } from './work.tsx';

export function RunPage({ id, query }: { id: string; query: URLSearchParams }) {
  const { run, outline, recent, log, error } = useRun(id);
  const parts = useChildren(run, outline);
  const [rerun, setRerun] = useState<{ from?: string }>();
  const selected = outline?.turns.find(({ turn }) => `${turn}` === query.get('turn'));
  useTitle(run ? `${run.state}: ${run.loop}` : id);

  // These grow with the turns, and must not be drawn again for each word of the agent's.
  const [timeline, charts] = useMemo(
    () =>
      outline
        ? [
            <Timeline
              key="turns"
              outline={outline}
              selected={selected}
              onRerun={(from) => setRerun({ from })}
            />,
            <>
              <GateGrid outline={outline} selected={selected} />
              <Metrics outline={outline} />
            </>,
          ]
        : [],
    [outline, selected],
  );

  if (!run || !outline) {
    if (codeOf(error) !== 'not-found' && codeOf(error) !== 'bad-request') return <Pending error={error} />;
    return (
      <Empty icon="search" title="There is no such run">
        <p>
          <Prose text={messageOf(error)} />
        </p>
        <a href={linkTo(['runs'])}>See the runs</a>
      </Empty>
    );
  }
  return (
    <div class="page wide">
      <Stale error={error} />
      <Header run={run} outline={outline} onRerun={() => setRerun({})} />
      <Status run={run} outline={outline} recent={recent} parts={parts.data} />
      <div class={run.items ? 'run worklist' : 'run'}>
        {!run.items && <div class="stack first">{timeline}</div>}
        <Work
          run={run}
          outline={outline}
          log={log}
          parts={parts}
          selected={selected}
          tab={query.get('tab')}
        />
        <div class="stack last">
          {!run.items && charts}
          <Deliveries run={run} />
          <PullRequest run={run} />
          <Budgets run={run} outline={outline} />
          <Sessions outline={outline} />
          <Lineage run={run} />
          <Details run={run} outline={outline} />
        </div>
      </div>
      {rerun && <Rerun run={run} outline={outline} from={rerun.from} onClose={() => setRerun(undefined)} />}
    </div>
  );
}
