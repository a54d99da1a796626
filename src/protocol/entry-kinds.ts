/** The inbox's, the most urgent first. They are apart from its schema, since the page must not load zod. */
export const ENTRY_KINDS = [
  'question',
  'doubt',
  'blocked',
  'pausedRun',
  'success',
  'pullRequest',
  'pausedLoop',
  'spend',
] as const;
