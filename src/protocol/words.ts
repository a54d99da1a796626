/** The few wordings that folders below `view` need too. Unlike text.ts, nothing here needs Node. */

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few names, and how many more there are. */
export function shortList(names: string[], most = 5): string {
  const more = names.length > most ? ` and ${names.length - most} more` : '';
  return names.slice(0, most).join(', ') + more;
}

export function describeDecision(decision: 'approved' | 'rejected' | 'expired', by?: string): string {
  return decision === 'expired'
    ? 'The request closed with no answer'
    : `The request was ${decision}${by ? ` by ${by}` : ''}`;
}

/** One word of a shell command, in quotes if it needs them. */
export function shellWord(text: string): string {
  return /^[\w@./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
