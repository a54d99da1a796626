/** The report files that test runners write. */
import { plainText } from '../../protocol/text.ts';
import type { Report } from '../runners/test-result.ts';
import { NOT_JUNIT, parseJunit } from './junit.ts';
import { parseTap } from './tap.ts';

const NEITHER = 'it is neither JUnit XML nor TAP';
const XML_START = /^[ \t]*<(\?xml|!DOCTYPE|testsuites?\b)/m;
const TAP_START = /^(TAP version \d+$|(not )?ok( |$)|1\.\.\d+|Bail out!)/m;

/**
 * Reads JUnit XML or TAP. Either may quote the other, so the one that starts first counts. What
 * comes before it, such as npm's banner in a redirected output, is passed over.
 */
export function parseReport(raw: string): Report {
  // Runners let colour codes into their messages, though XML forbids them.
  const text = plainText(raw).replace(/^\uFEFF/, '');
  const xml = text.search(XML_START);
  const tap = text.search(TAP_START);
  if (xml !== -1 && (tap === -1 || xml < tap)) return parseJunit(text.slice(xml).trimStart());
  if (tap !== -1) return parseTap(text);
  return { ok: false, reason: text.trim() === '' ? 'it is empty' : NEITHER };
}

/** Whether the text is of some other kind, as opposed to a report that is broken. */
export function isForeign(report: Report): boolean {
  return !report.ok && [NEITHER, NOT_JUNIT].includes(report.reason);
}
