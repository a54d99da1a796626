/** The commands for the pull requests that runs have opened. */

import { environmentOf } from '../../protocol/home.ts';
import { fateOf } from '../../view/pull-request.ts';
import { actor, connect } from '../connection.ts';
import { type Cell, header, type JsonOption, out, report } from '../terminal.ts';

export async function list(options: JsonOption): Promise<void> {
  report(options, await (await connect()).pullRequests(), (pulls) => {
    if (pulls.length === 0) return out.line('No run has an open pull request.');
    out.table([
      header('RUN', 'PULL REQUEST', 'STATE', 'ROUNDS', 'STATUS'),
      ...pulls.map((pull): Cell[] => [
        pull.runId,
        pull.url,
        fateOf(pull),
        `${pull.rounds.length}`,
        pull.problem ? [pull.problem, 'warn'] : pull.status,
      ]),
    ]);
  });
}

export async function follow(run: string, options: JsonOption): Promise<void> {
  report(options, await (await connect()).follow(run, environmentOf(process.env)), ({ id, pullRequest }) =>
    out.line(`Pawl follows ${pullRequest?.url}. To see how it stands: pawl status ${id}`),
  );
}

export async function unfollow(run: string, options: JsonOption): Promise<void> {
  report(options, await (await connect()).unfollow(run, actor()), ({ pullRequest }) =>
    out.line(`Pawl does not follow ${pullRequest?.url}, and leaves it ${pullRequest?.state}.`),
  );
}
