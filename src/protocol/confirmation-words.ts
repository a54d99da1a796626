/** A confirmation in words, the same in a terminal, on the web page and in a pull request. */
import type { Run } from './api.ts';
import type { Confirmation, Doubt, Opinion } from './confirmation.ts';
import { plural, shortList } from './words.ts';

const MOST_PATHS = 10;

export const CONFIRMATION_TITLES: Record<Confirmation['status'], string> = {
  confirmed: 'Confirmed',
  accepted: 'Confirmed by opinion',
  doubted: 'Not confirmed',
  refused: 'Not confirmed',
  failed: 'Not confirmed',
};

export function isBelieved(status: Confirmation['status']): boolean {
  return status === 'confirmed' || status === 'accepted';
}

/** What a reader must know before the gates' results. Empty for a pass that changed no check and raised no doubt. */
export function describeConfirmation(confirmation: Confirmation | null | undefined): string[] {
  if (!confirmation) return [];
  const { status, changedChecks, doubts, refusedBy, remarks } = confirmation;
  const paths = changedChecks.map(({ path, change }) => (change === 'edited' ? path : `${path} (${change})`));
  const alone = status === 'confirmed' ? ' The work also passes them as the base had them.' : '';
  const fate = ({ acceptedBy }: Doubt) => {
    if (acceptedBy) return `Accepted by ${whoIs(acceptedBy)}`;
    return refusedBy ? `Refused by ${whoIs(refusedBy)}` : 'In doubt';
  };
  return [
    ...(paths.length > 0 ? [`Checks changed: ${shortList(paths, MOST_PATHS)}.${alone}`] : []),
    ...doubts.map((doubt) => `${fate(doubt)}: ${doubt.summary}`),
    ...(remarks ? remarks.split('\n').map((line) => `  ${line}`) : []),
  ];
}

/** A few words, as a gate's summary is. */
export function summarise({ status, doubts, refusedBy, cleanCheckout, changedChecks }: Confirmation): string {
  const count = plural(doubts.length, 'doubt');
  switch (status) {
    case 'confirmed': {
      const where = cleanCheckout ? 'in a clean checkout' : 'with nothing that a clean checkout lacks';
      return `it passes ${where}${changedChecks.length > 0 ? ", and with the base's checks" : ''}`;
    }
    case 'accepted':
      return `${count}, accepted by ${acceptors(doubts)}`;
    case 'refused':
      return `${count}, refused by ${refusedBy && whoIs(refusedBy)}`;
    case 'doubted':
      return count;
    case 'failed':
      return 'it fails in a clean checkout';
  }
}

export function acceptors(doubts: Doubt[]): string {
  return [...new Set(doubts.flatMap(({ acceptedBy }) => (acceptedBy ? whoIs(acceptedBy) : [])))].join(
    ' and ',
  );
}

/** Its gates have passed, and all that stands between it and success is a person's word. */
export function needsVouching({
  state,
  confirmation,
}: Pick<Run, 'state'> & { confirmation?: Confirmation | null }): boolean {
  const gaveUp = state === 'blocked' || state === 'stalled' || state === 'exhausted';
  return gaveUp && (confirmation?.status === 'doubted' || confirmation?.status === 'refused');
}

function whoIs({ kind, name }: Opinion): string {
  return kind === 'model' ? `a second opinion (${name})` : name;
}
