import { PawlError } from '../protocol/errors.ts';
import { oneLine } from '../protocol/text.ts';

/** The values of `--input NAME=VALUE`. */
export function inputsFrom(pairs: string[] = [], option = '--input'): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf('=');
      if (at < 1)
        throw new PawlError('bad-request', `${option} takes NAME=VALUE, not "${oneLine(pair, 80)}".`);
      return [pair.slice(0, at), pair.slice(at + 1)];
    }),
  );
}
