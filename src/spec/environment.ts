import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'dotenv';
import { messageOf, PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { withoutAccess } from '../protocol/secrets.ts';
import { decodeText } from './encoding.ts';
import type { Plan } from './plan.ts';

/** The variables that a spec adds: its `envFile` as it is now, then its `env`. */
export function specEnvironment({ envFile, env, portable }: Plan): Environment {
  // A fleet's worker may have the variables in its own environment instead.
  if (envFile && portable && !existsSync(envFile)) return env;
  try {
    return withoutAccess({ ...(envFile ? parse(decodeText(readFileSync(envFile))) : {}), ...env });
  } catch (error) {
    throw new PawlError(
      'bad-request',
      `Could not read the envFile: ${messageOf(error)}. Create it, or take envFile out of the spec.`,
    );
  }
}
