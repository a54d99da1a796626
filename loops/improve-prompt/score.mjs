/** Asks the model each case of a file, prints those that it gets wrong, and then the percentage right. */
import { execSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const { PROMPT_FILE, ASK_COMMAND } = process.env;
const prompt = existsSync(PROMPT_FILE) ? readFileSync(PROMPT_FILE, 'utf8') : '';
const cases = readFileSync(process.argv[2], 'utf8')
  .split('\n')
  .filter((line) => line.trim())
  .map((line) => JSON.parse(line.trim()));

const isRight = (answer, expected) => answer.toLowerCase() === String(expected).toLowerCase();

// The model may have tools, so it is asked in an empty folder, away from the answers.
const cwd = mkdtempSync(join(tmpdir(), 'score-'));
process.on('exit', () => rmSync(cwd, { recursive: true }));
const PLACES = ['PAWL_SPEC_DIR', 'PAWL_WORKTREE', 'PWD', 'OLDPWD'];
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !PLACES.includes(name)));

let right = 0;
for (const { input, expected } of cases) {
  const answer = execSync(ASK_COMMAND, { cwd, env, input: `${prompt}\n\n${input}`, encoding: 'utf8' }).trim();
  if (isRight(answer, expected)) right += 1;
  else console.log(JSON.stringify({ input, expected, answer }));
}
console.log(`${PROMPT_FILE} gets this percentage right:\n${(100 * right) / cases.length}`);
