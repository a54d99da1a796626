/** Tells whether two pieces of evidence say the same, although no two runs of a test suite print the same. */
import { createHash } from 'node:crypto';

const NOISE = [
  /\d{4}-\d\d-\d\d(?:[T _]\d\d[:_]\d\d[:_]\d\d(?:[._,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?/,
  /\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?/,
  /\b\d+(?:[.,]\d+)? ?(?:[nµμum]?s|secs?|(?:milli)?seconds?|m|min|minutes?)(?![a-z])/,
  /\b(?:duration|elapsed|time|took|pid|seed|port)\w{0,8}["':= ]{1,4}\d[\d.]*/,
  /\b0x[\da-f]+/,
  /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/,
  /\b1\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b/,
  /(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[::1?\]):\d+/,
  /\(node:\d+\)/,
  /(?:\/tmp|\/var\/folders)\/[^\s:'")]+/,
  /\[cut: [^\]]{1,80}\]/,
];

const ANY_NOISE = new RegExp(NOISE.map((pattern) => pattern.source).join('|'), 'gi');

/** Of a long text only its ends count, and the place of the cut would move with the width of a time. */
const LINES_FROM_EACH_END = 300;

/** The order of lines does not count, since tests that run side by side finish in any order. */
export function fingerprint(facts: string[], text: string): string {
  const lines = text.split('\n');
  lines.splice(LINES_FROM_EACH_END, Math.max(0, lines.length - 2 * LINES_FROM_EACH_END));
  const masked = [...facts.map(withoutNoise), ...lines.map(withoutNoise)].sort();
  return createHash('sha256').update(masked.join('\n')).digest('hex').slice(0, 24);
}

function withoutNoise(line: string): string {
  return line
    .replace(ANY_NOISE, '~')
    .replace(/\s+/g, ' ')
    .replace(/([=-])\1+/g, '$1')
    .trim();
}
