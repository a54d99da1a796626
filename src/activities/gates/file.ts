/** The `file` gate: a file must exist, with something in it, and fit its JSON Schema if it has one. */
import { digestOf } from '../../protocol/digest.ts';
import { messageOf } from '../../protocol/errors.ts';
import { cutEnd, plural } from '../../protocol/text.ts';
import { decodeText } from '../../spec/encoding.ts';
import { compileJsonSchema } from '../../spec/json-validator.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';
import { bytesWithin } from './reading.ts';

export function checkFile({ attempt, gate, workdir }: Checking<'file'>): Check {
  const fail = (summary: string, feedback = '') => ({
    evidence: plainEvidence(gate, 'failed', `${gate.file}: ${summary}`, cutEnd(attempt.mask(feedback), 4000)),
  });
  const read = bytesWithin(workdir, gate.file);
  if (!read.ok) return fail(read.reason);
  const { bytes } = read;
  if (bytes.length === 0) return fail('it is empty');

  if (gate.schema !== undefined) {
    let value: unknown;
    try {
      value = JSON.parse(decodeText(bytes));
    } catch (error) {
      return fail('it is not JSON', messageOf(error));
    }
    const errors = compileJsonSchema(gate.schema)(value);
    if (errors.length > 0)
      return fail(`${plural(errors.length, 'error')} against its schema`, errors.join('\n'));
  }
  const summary = `${gate.file} ${gate.schema === undefined ? 'exists' : 'fits its schema'}`;
  return { evidence: { ...plainEvidence(gate, 'passed', summary), subject: digestOf(bytes) } };
}
