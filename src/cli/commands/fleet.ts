import { PawlError } from '../../protocol/errors.ts';
import { LABEL, LABEL_RULE } from '../../protocol/fleet.ts';
import { connect } from '../connection.ts';
import { type Cell, header, type JsonOption, out, report } from '../terminal.ts';
import { stayAttached } from './service.ts';

export function worker(options: JsonOption & { label?: string[]; name?: string }): Promise<void> {
  const { label = [], name } = options;
  const labels = [...new Set(label.flatMap((each) => each.split(',')))];
  const bad = labels.find((each) => !LABEL.test(each));
  if (bad !== undefined) throw new PawlError('bad-request', `"${bad}" is no label. ${LABEL_RULE}`);
  if (name !== undefined && !LABEL.test(name))
    throw new PawlError('bad-request', `--name is written as a label is. ${LABEL_RULE}`);
  return stayAttached(options, { name, labels });
}

const STYLES = { up: 'good', stopping: 'warn', stopped: 'quiet', lost: 'bad' } as const;

export async function workers(options: JsonOption): Promise<void> {
  report(options, await (await connect()).workers(), (all) => {
    if (all.length === 0)
      return out.line('No worker has reported in the last day. `pawl worker` adds this host to a fleet.');
    out.table([
      header('WORKER', 'STATE', 'RUNS', 'VERSION', 'LABELS', 'RUNTIMES'),
      ...all.map(({ name, state, runs, version, labels, runtimes }): Cell[] => [
        name,
        [state, STYLES[state]],
        String(runs),
        version,
        labels.join(', ') || '-',
        runtimes.join(', '),
      ]),
    ]);
  });
}
