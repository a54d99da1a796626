/** What the store keeps of a confirmation, beside what the API shows. */
import type { Confirmation, Opinion } from '../protocol/confirmation.ts';

export interface ConfirmationRecord extends Confirmation {
  tree: string;
  /** The digest of each doubt's lines and output, by its id. */
  details?: string;
  /** The `approval` gate that was answered along with the doubts. */
  approved?: { gate: string; by: string; message?: string };
}

/** What has become of a run's doubts, by their ids. Reruns inherit it, and children what was accepted. */
export interface DoubtLedger {
  told: string[];
  accepted: Record<string, Opinion>;
}

export function confirmationOf(record: ConfirmationRecord): Confirmation {
  const { tree: _, details: __, approved: ___, ...confirmation } = record;
  return confirmation;
}

export function withAccepted(ledger: DoubtLedger | undefined, more: DoubtLedger['accepted']): DoubtLedger {
  return { told: ledger?.told ?? [], accepted: { ...ledger?.accepted, ...more } };
}

export function acceptAll({ doubts }: Pick<Confirmation, 'doubts'>, by: Opinion): DoubtLedger['accepted'] {
  return Object.fromEntries(doubts.map(({ id, acceptedBy = by }) => [id, acceptedBy]));
}
