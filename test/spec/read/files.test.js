import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { compileFile } from '../../../src/spec/compile.ts';
import { decodeOutput, decodeText } from '../../../src/spec/encoding.ts';
import { AGENT, compile, EVERY_KEY, expectError, folderWith, GOAL, planOf, SMALLEST } from '../helpers.js';

const utf16le = (text) => Buffer.from(text, 'utf16le');
const utf16be = (text) => utf16le(text).swap16();
/** Without the paths, which differ from one folder to the next. */
const portable = ({ specPath, envFile, workspace: { repo, ...workspace }, ...plan }) => ({
  ...plan,
  workspace,
});

describe('a spec as people save it', () => {
  it.each([
    ['with a BOM', (text) => `\uFEFF${text}`],
    ['in UTF-16 LE', (text) => utf16le(`\uFEFF${text}`)],
    ['in UTF-16 BE', (text) => utf16be(`\uFEFF${text}`)],
    ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['with CR', (text) => text.replaceAll('\n', '\r')],
    ['between document marks', (text) => `%YAML 1.1\n---\n${text}...\n`],
    ['before empty documents', (text) => `---\n${text}---\n# nothing\n---\n`],
    ['as JSON', (text) => JSON.stringify({ $schema: 'loop.schema.json', ...parse(text) }, null, '\t')],
  ])('gives the same plan %s', (_how, save) => {
    expect(portable(planOf(save(EVERY_KEY)))).toStrictEqual(portable(planOf(EVERY_KEY)));
  });

  it('takes an empty optional key as absent', () => {
    const empty = '    name:\n    timeout: ~\nname:\nenv:\ninputs:\nstop:\n  maxTurns:\nworkspace: null\n';
    expect(portable(planOf(SMALLEST + empty))).toStrictEqual(portable(planOf(SMALLEST)));
  });

  it('lets own keys win over merged ones, and earlier merges over later', () => {
    const { gates } = planOf(`x-a: &a { timeout: 1s, level: 2 }
x-b: &b { timeout: 2s, run: &command make }
${GOAL}${AGENT}verification:
  - <<: [*a, *b]
  - { timeout: 3s, <<: *a, run: *command }
`);
    expect(gates).toMatchObject([
      { run: 'make', level: 2, timeoutMs: 1000 },
      { run: 'make', level: 2, timeoutMs: 3000 },
    ]);
  });

  it('has the same positions with a BOM and CRLF', () => {
    expectError(utf16le(`\uFEFF${SMALLEST}version: 2`.replaceAll('\n', '\r\n')), '5:10');
  });
});

describe('a file that is no spec', () => {
  const levels = Array.from({ length: 40 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`);

  it.each([
    ['empty', '# nothing\n', 'is empty'],
    ['a list', '- a', 'must be a map'],
    ['over 1 MB', `${SMALLEST}#${' '.repeat(1024 * 1024)}`, '1 MB'],
    ['an alias bomb', `${SMALLEST}x-0: &a0 lol\n${levels.join('\n')}`, 'expand to too much'],
    ['a self-referring alias', `${SMALLEST}stop: &s { <<: *s }`, 'refers to itself'],
    ['absurdly nested', `${SMALLEST}x-a: ${'['.repeat(500_000)}`, 'levels deep'],
    ['absurdly nested in blocks', `${SMALLEST}x-a:\n${'- '.repeat(200_000)}`, 'levels deep'],
    ['binary', Buffer.from('goal: a\0b'), 'not UTF-8 or UTF-16 text'],
    ['UTF-16 LE without a BOM', utf16le(EVERY_KEY), 'UTF-16 without a byte order mark'],
    ['UTF-16 BE without a BOM', utf16be(EVERY_KEY), 'UTF-16 without a byte order mark'],
    ['UTF-16 that is cut short', utf16le(`\uFEFF${SMALLEST}`).subarray(0, -1), 'not UTF-8 or UTF-16 text'],
  ])('is refused when it is %s', (_what, content, words) => {
    expect(compile(content).errors).toMatchObject([{ message: expect.stringContaining(words) }]);
  });

  it('is shown its first byte that is not UTF-8', () => {
    expectError(Buffer.from(`${SMALLEST}name: café`, 'latin1'), '5:10', 'Save it as UTF-8');
  });

  it.each([
    ['missing.yaml', 'no such file'],
    ['.', 'a folder'],
    ['pipe', 'not a regular file'],
    ['a\0b', 'NUL'],
  ])('is refused when the path is %j', (path, words) => {
    const cwd = folderWith();
    execFileSync('mkfifo', [join(cwd, 'pipe')]);
    expect(compileFile(path, { cwd }).errors).toMatchObject([
      { file: path, message: expect.stringContaining(words) },
    ]);
  });

  it('never makes the compiler throw, however it is damaged', () => {
    const piece = fc.constantFrom(
      ...'{}[]:,-?&*!|>"\'#%\n\t ',
      '<<: ',
      '&a ',
      '*a',
      '{{',
      '{%',
      '\n---\n',
      '',
    );
    const edit = fc.tuple(fc.nat(EVERY_KEY.length), fc.nat(12), piece);
    const damage = (text, [at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut);
    const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 4 }), (edits) => {
      const compiled = compile(edits.reduce(damage, EVERY_KEY));
      return (
        compiled.ok ||
        (compiled.errors.length > 0 && compiled.errors.every((e) => e.line > 0 && e.column > 0))
      );
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('decodeText', () => {
  it('keeps line endings, and reads UTF-16 that starts outside ASCII', () => {
    expect(decodeText(utf16le('\uFEFF名前=a\r\n'))).toBe('名前=a\r\n');
    expect(decodeText(new Uint8Array())).toBe('');
  });

  it('keeps a replacement character that the file really holds', () => {
    expect(decodeText(Buffer.from('a\uFFFDb'))).toBe('a\uFFFDb');
  });

  it("reads a program's output whatever bytes it holds", () => {
    expect(decodeOutput(Buffer.from('caf\xe9\0', 'latin1'))).toBe('caf\uFFFD\0');
    expect(decodeOutput(utf16be('\uFEFFok\0'))).toBe('ok\0');
  });
});
