/** A row for each item of a worklist, candidate of a race, or run of a `loop` step. */

import { useMemo } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import type { Child, Children } from '../../protocol/children.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { countChildren } from '../../view/children.ts';
import { describeCandidate, describeStates } from '../../view/run.ts';
import { figure, TONES } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { type Loaded, useLoad } from '../hooks.ts';
import { Meter } from '../parts/pieces.tsx';
import { Effort, StateAndName } from '../parts/run-list.tsx';
import { Empty, Pending, Stale } from '../parts/states.tsx';
import { visible } from '../text.ts';

const NONE: Children = { counts: {}, children: [] };
const EVERY_MS = 1500;

export function useChildren(run?: Run, outline?: Outline): Loaded<Children> {
  const { client } = useAccess();
  const id = outline?.hasChildren ? outline.id : undefined;
  return useLoad(
    async () => (id ? client.children(id) : NONE),
    `${id}`,
    id && run && !isFinal(run.state) ? EVERY_MS : undefined,
  );
}

export function ChildList({ run, loaded }: { run: Run; loaded: Loaded<Children> }) {
  const { data } = loaded;
  const table = useMemo(() => data && <Table parent={run} rows={data.children} />, [data]);
  if (!data) return <Pending {...loaded} />;
  const { total, ended } = countChildren(data);
  if (total === 0) return <Empty icon="clock" title={run.items ? 'The list is empty' : 'None has started'} />;
  const winner = run.candidates?.find(({ won }) => won);
  return (
    <div class="children">
      <Stale error={loaded.error} />
      {run.items && (
        <Meter
          label={describeStates(data.counts)}
          text={`${ended} of ${total} ended`}
          share={ended / total}
          tone={isFinal(run.state) ? TONES[run.state] : 'live'}
        />
      )}
      {winner && <p class="callout quiet">{visible(describeCandidate(winner))}</p>}
      {total > data.children.length && (
        <p class="callout quiet">
          Only {figure(data.children.length)} of {figure(total)} are listed. Those that went well are left out
          first.
        </p>
      )}
      {table}
    </div>
  );
}

function Table({ parent, rows }: { parent: Run; rows: Child[] }) {
  return (
    <div class="run-list">
      <table>
        <thead>
          <tr>
            <th class="state">State</th>
            <th class="name">{parent.items ? 'Item' : parent.candidates ? 'Candidate' : 'Run'}</th>
            <th class="number">Turns</th>
            <th class="cost number">Cost</th>
            <th class="worked number">Worked</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((child, at) => (
            <Row key={at} child={child} won={parent.candidates?.[at]?.won} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Row({ child: { label, state, reason, run, inherited }, won }: { child: Child; won?: boolean }) {
  return (
    <tr>
      <StateAndName state={state} reason={reason}>
        {run ? (
          <a href={runLink(run.id)} title={run.id} data-row>
            {visible(label)}
          </a>
        ) : (
          <b>{visible(label)}</b>
        )}
        {won && <span class="tag">won</span>}
        {run?.pausing && <span class="tag">pausing</span>}
        {inherited && <span class="tag">earlier run</span>}
      </StateAndName>
      <Effort run={run} />
    </tr>
  );
}
