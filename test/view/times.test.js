import { expect, test } from 'vitest';
import { fromNow } from '../../src/view/words.ts';

/** In the zone of whoever runs this, as the page uses its reader's. */
const at = (day, hour, minute = 0) => new Date(2026, 5, day, hour, minute).getTime();

test.for([
  [at(9, 3), at(10, 16), 'yesterday'],
  [at(9, 0), at(10, 23, 59), 'yesterday'],
  [at(8, 23), at(10, 1), '2 days ago'],
  [at(9, 23), at(10, 1), '2 hr. ago'],
  [at(11, 23), at(10, 1), 'tomorrow'],
  [at(11, 0, 59), at(10, 1), 'in 23 hr.'],
  [at(10, 0) + 10_000, at(10, 1), '59 min. ago'],
  [at(10, 1) - 59_000, at(10, 1), 'just now'],
])('%i, seen at %i, is "%s"', ([time, now, words]) => {
  expect(fromNow(time, now)).toBe(words);
});
