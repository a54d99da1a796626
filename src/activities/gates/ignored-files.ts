/** Finds the ignored files of the user's checkout for want of which a gate may have failed. */

import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'dotenv';
import type { Environment } from '../../protocol/home.ts';
import { Git, readable } from '../../system/git/git.ts';
import { isEnvFile } from '../../system/run-secrets.ts';
import type { CommandResult } from '../attempt/command.ts';
import type { StepScope } from '../attempt/scope.ts';
import { smallText } from '../redirect/files.ts';
import type { Workdir } from '../workspace/workspace.ts';

export interface IgnoredFiles {
  /** Worth a warning. */
  suspects: string[];
  /** Those of them that hold a person's own settings, which no agent can write, and that the gate has asked for. */
  needed: string[];
}

const NO_FILE =
  /ENOENT|No such file|FileNotFound|not found|(not|n't) (exist|find|open|read|load)|cannot (find|open|read|load|stat)|(unable|failed) to (find|open|read|load)|missing/i;
const NO_VARIABLE =
  /not (set|defined|found|present|provided|configured)|unset|unbound|undefined|missing|required|must be|KeyError|\bempty|\bset the/i;
const GOES_ON = /\b(warn(ing)?|skip(ping|ped)?|continuing|ignoring|falling back|using default)/i;
/** A test's name or its source may speak of anything. */
const QUOTES_A_TEST =
  /^\s*([✓✔√✗✘✖×▶●❯↓-]|(not )?ok\b|# Subtest|=== |>? *\d+ ?\||\d+\) |(it|test|describe)\b|def )|\bPASS(ED)?\b/;
const PERSONAL =
  /(^|[/._-])(local|configs?|settings|secrets?|credentials?|keys?|certs?)([/._-]|$)|\.(pem|p12|crt|npmrc|netrc|tfvars)$/i;
const MOST_LINES = 200;

export async function ignoredFilesOf(
  { run, plan, env, shellEnv }: StepScope,
  { root }: Workdir,
  { command, output }: CommandResult,
): Promise<IgnoredFiles> {
  const { checkout } = run.workspace;
  if (!checkout || !existsSync(checkout)) return { suspects: [], needed: [] };
  const list = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  const absent = (await Git.in(checkout, shellEnv).fields(list))
    .map(readable)
    .filter((path) => !existsSync(join(root, path)));
  const lines = output.text.split('\n').filter((line) => !GOES_ON.test(line) && !QUOTES_A_TEST.test(line));
  const saying = (words: RegExp) =>
    lines
      .filter((line) => words.test(line))
      .slice(0, MOST_LINES)
      .join('\n');
  const [noFile, noVariable] = [saying(NO_FILE), saying(NO_VARIABLE)];

  // A file may be named from any folder, and lie below a folder that is ignored whole.
  const namedIn = (text: string) => {
    const words = new Set(
      text
        .split(/[\s'"`‘’:;,=()<>|&]+/)
        .map((word) => word.replace(`${root}/`, '').replace(/^(\.\.?\/)+|\.$/g, '')),
    );
    const from = [...words].flatMap((word) => (word ? [join(word), join(plan.workspace.dir, word)] : []));
    return absent.flatMap((path) =>
      path.endsWith('/')
        ? from.filter((each) => `${each}/`.startsWith(path) && existsSync(join(checkout, each)))
        : words.has(path) || words.has(basename(path))
          ? path
          : [],
    );
  };
  const envFiles = absent.filter((path) => isEnvFile(path) && !path.endsWith('/'));
  const unset = (path: string) => unsetVariables(join(checkout, path), env);
  const lacked = envFiles.filter((path) =>
    unset(path).some((name) => noVariable.split(/\W+/).includes(name)),
  );
  const said = namedIn(noFile);
  // `test -f .env` fails without a word.
  const written = namedIn(command);
  const asked = [...said, ...lacked, ...(output.bytes === 0 ? written.filter(isEnvFile) : [])];
  return {
    suspects: [...new Set([...asked, ...written, ...envFiles.filter((path) => unset(path).length > 0)])],
    needed: asked.filter(
      (path) =>
        isEnvFile(path) ||
        (PERSONAL.test(path) && !/(^|\/)(dist|build|target|out|node_modules)\//.test(path)),
    ),
  };
}

function unsetVariables(file: string, env: Environment): string[] {
  return Object.keys(parse(smallText(file) ?? '')).filter((name) => env[name] === undefined);
}
