import assert from 'node:assert/strict';
import { test } from 'node:test';
import { slugify } from './slugify.mjs';

test('joins lower-case words with dashes', () => {
  assert.equal(slugify('Loops That End'), 'loops-that-end');
});

test('drops accents and punctuation', () => {
  assert.equal(slugify('Crème brûlée, again!'), 'creme-brulee-again');
});
