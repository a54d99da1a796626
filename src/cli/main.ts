import { CommanderError } from 'commander';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { EXIT_BAD_USAGE } from '../protocol/outcomes.ts';
import { createProgram } from './program.ts';
import { err, out } from './terminal.ts';

/** As a shell reports SIGPIPE. A reader that left has not seen the result, so this must not look like success. */
const EXIT_READER_LEFT = 141;

for (const stream of [process.stdout, process.stderr])
  stream.on('error', () => process.exit(EXIT_READER_LEFT));

createProgram().parseAsync().catch(fail);

function fail(error: unknown): void {
  // `--help` and `--version` end so.
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const code =
    error instanceof PawlError ? error.code : error instanceof CommanderError ? 'bad-request' : 'internal';
  const message = messageOf(error);
  // Commander has printed its own. Only a fault in Pawl gets a stack trace.
  if (error instanceof PawlError) err.line(message);
  else if (code === 'internal') console.error(error);
  if (process.argv.includes('--json')) out.json({ error: { code, message } });
  process.exitCode = code === 'bad-request' || code === 'not-found' ? EXIT_BAD_USAGE : 1;
}
