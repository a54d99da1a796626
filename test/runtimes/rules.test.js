import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { matchesWildcard, plainCommands } from '../../src/runtimes/permissions/commands.ts';
import { confine, howToAllow, ruleOn } from '../../src/runtimes/permissions/rules.ts';
import { parseRule } from '../../src/spec/rules.ts';

const dir = mkdtempSync(join(tmpdir(), 'pawl-rules-'));
const root = join(dir, 'work [tree]');
for (const folder of [join(root, 'src'), join(dir, 'outside/deep')]) mkdirSync(folder, { recursive: true });
const LINKS = {
  'src/out': '../../outside/deep',
  dangling: join(dir, 'outside/new'),
  alias: '.env',
  hooks: '.git/hooks',
  code: 'src',
  loop: 'loop',
  '../linked': root,
};
for (const [name, target] of Object.entries(LINKS)) symlinkSync(target, join(root, name));
afterAll(() => rmSync(dir, { recursive: true }));

const run = (command) => ({ tool: 'shell', kind: 'execute', command, args: {} });
const absolute = (path) => (path.startsWith('/') ? path : `${root}/${path}`);
const edit = (...paths) => ({ tool: 'patch', kind: 'edit', paths: paths.map(absolute), args: {} });
const read = (...paths) => ({ ...edit(...paths), tool: 'view', kind: 'read' });
const fetch = (url) => ({ tool: 'get', kind: 'fetch', url, args: {} });
const use = (tool) => ({ tool, kind: 'other', args: {} });

function verdict(action, { allow = [], deny = [], ...policy } = {}) {
  const permission = ruleOn(action, {
    permissions: 'workspace',
    approvals: { allow, deny },
    root,
    ...policy,
  });
  return permission ? (permission.allowed ? 'allow' : 'deny') : 'otherwise';
}

describe('the layers', () => {
  test.for([
    ['read-only', ['allow', 'deny', 'deny', 'deny', 'deny', 'deny']],
    ['workspace', ['allow', 'allow', 'otherwise', 'allow', 'otherwise', 'deny']],
    ['full', ['allow', 'allow', 'allow', 'allow', 'allow', 'deny']],
  ])('decide in order under %s', ([permissions, expected]) => {
    const actions = [read('/etc/hosts'), edit('a'), edit('../a'), run('ls'), use('Deploy'), run('rm a')];
    const policy = { permissions, allow: ['ls', 'rm *'], deny: ['rm *'] };
    expect(actions.map((action) => verdict(action, policy))).toEqual(expected);
  });

  test('need no approvals', () => {
    expect(ruleOn(run('ls'), { permissions: 'workspace', root })).toBeUndefined();
  });

  test('tell the agent which rule forbade it', () => {
    const approvals = { allow: [], deny: ['ls', 'Read(.env)'] };
    expect(ruleOn(read('.env'), { permissions: 'full', approvals, root }).reason).toContain('`Read(.env)`');
  });

  test('hold it against an action that it does not say what it does', () => {
    expect(verdict(edit())).toBe('otherwise');
    expect(verdict(edit(), { deny: ['Edit(a)'] })).toBe('deny');
    expect(verdict(run(undefined), { allow: ['ls *'] })).toBe('otherwise');
    expect(verdict(run(undefined), { deny: ['rm *'] })).toBe('deny');
  });
});

describe('an allow rule', () => {
  test.for([
    ['Bash(npm test)', `npm  "test" # quietly`, 'npm test -u'],
    ['Bash(npm test:*)', 'npm test', 'npm tests'],
    ['Bash(npm test:*)', 'npm test -- "a; b" *.js 2>&1 >/dev/null', 'npm "test x"'],
    ['Bash(git *)', 'git log | git stripspace', 'gitk'],
    ['Bash(git * main)', 'git merge main', 'git merge main2'],
    ['npm test*', 'npm test:unit', './npm test'],
    ['npm*', 'npm ci', 'npm_x=1 make'],
    ['CI=* npm test', 'CI=1 npm test', 'CI=1 make npm test'],
    ['git commit -m "fix: *"', "git commit -m 'fix: it'", 'git commit -m fix: it'],
    ['make a', 'make \\\n  a', 'make\\\na'],
    ['make', '(make) && { make; }', 'make install'],
  ])('%s covers %j and not %j', ([rule, covered, other]) => {
    expect([covered, other].map((each) => verdict(run(each), { allow: [rule] }))).toEqual([
      'allow',
      'otherwise',
    ]);
  });

  test.for([
    ...['echo $(echo a)', 'echo `echo a`', 'echo "$(echo a)"', 'echo <(echo a)', 'echo $HOME', 'echo $((1))'],
    ...['echo a > f', 'echo a >> f', 'echo a >& f', 'echo a &> f', 'echo < f', '> f', '(echo a) > f'],
    ...['echo <<E\na\nE', 'echo {a,b}', "echo $'a'", 'PATH=. echo a', 'PATH=.; echo a', 'env echo a'],
    ...[
      'echo() { echo a; }',
      'if echo a; then echo b; fi',
      'echo "a',
      'echo a &&',
      'echo a )',
      'echo a\0b',
      '',
    ],
    ...['echo "$\\\n(make)"', 'echo a # b\nmake', 'echo a\\\\; make', "echo 'a\\'; make"],
  ])('does not cover %j', (command) => {
    expect(verdict(run(command), { allow: ['echo *'] })).toBe('otherwise');
  });

  test('covers a compound command only when every part is covered', () => {
    const part = fc.constantFrom('npm test', 'echo "a && b"', 'echo a\\;b', 'make');
    const joint = fc.constantFrom('&&', ' || ', ';', '|', ' |& ', ' & ', '\n', ' &&\n');
    fc.assert(
      fc.property(part, fc.array(fc.tuple(joint, part)), (first, rest) => {
        const pieces = [first, ...rest.flat()];
        const expected = pieces.includes('make') ? 'otherwise' : 'allow';
        expect(verdict(run(pieces.join('')), { allow: ['npm test', 'echo *'] })).toBe(expected);
      }),
    );
  });

  test('sees the same commands and words as bash does', () => {
    const unit = fc.constantFrom(...'ab  \'\'""\\\\;#$=!\n\t\r', '; say ', '\nsay ', ' && say ', '\\\n');
    const scripts = fc
      .sample(fc.string({ unit, maxLength: 9 }), { numRuns: 5000, seed: 1 })
      .map((text) => `say ${text}\n`)
      .filter((script) => plainCommands(script)?.every(({ words }) => words[0] === 'say'));
    const player = `say() { printf '<%s>' say "$@"; }; for s; do eval "$s"; printf '\\0'; done`;
    const options = { cwd: dir, env: { PATH: '/usr/bin:/bin' }, encoding: 'utf8' };
    const heard = execFileSync('bash', ['--norc', '-c', player, 'bash', ...scripts], options).split('\0');

    expect(scripts.length).toBeGreaterThan(500);
    for (const [index, script] of scripts.entries()) {
      const words = plainCommands(script).flatMap((command) => command.words);
      expect(words.map((word) => `<${word}>`).join(''), JSON.stringify(script)).toBe(heard[index]);
    }
  });
});

describe('a deny rule', () => {
  const policy = { permissions: 'full', deny: ['rm *', 'Bash(git push:*)', 'curl'] };

  test.for([
    ...['/bin/rm a', '\\rm a', "r''m a", "$'\\x72m' a", 'rm', 'curl -s x', 'git -C a --no-pager push'],
    ...['find . -exec rm {} +', 'ls | xargs -n 1 rm', 'f() { rm a; }', 'for a in b; do rm $a; done'],
    ...['echo `rm a`', `echo \${a:-$(rm a)}`, 'cat <<E\n$(rm a)\nE', 'sh <<E\nrm a\nE', 'bash <<< "rm a"'],
    ...['env -S "rm a"', 'eval rm a', 'echo "$\\\n(rm a)"', 'trap "rm a" EXIT', 'echo "a'],
  ])('matches %j', (command) => {
    expect(verdict(run(command), policy)).toBe('deny');
  });

  test.for(['rmdir a', 'echo rm a', 'git commit -m "rm a; git push"', 'ls # rm a', "cat <<'E'\n$(rm a)\nE"])(
    'leaves %j alone',
    (command) => expect(verdict(run(command), policy)).toBe('allow'),
  );

  test('matches a command however it is wrapped', () => {
    const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
    const prefix = fc.constantFrom('', 'A=1 ', 'env -i A=1 ', 'sudo -u me ', 'timeout 5 nice ', 'time ');
    const wrapper = fc.constantFrom(
      (text) => `ls && ${text}`,
      (text) => `${text} | cat`,
      (text) => `echo "$( ${text} )"`,
      (text) => `A=$( ${text} ) ls`,
      (text) => `cat <( ${text} )`,
      (text) => `if true; then ${text}; fi`,
      (text) => `sh -c ${quoted(text)}`,
      (text) => `sudo /bin/bash -lc ${quoted(text)}`,
      (text) => `eval ${quoted(text)}`,
    );
    fc.assert(
      fc.property(prefix, fc.array(wrapper, { maxLength: 5 }), (start, wrappers) => {
        const wrapped = (command) => run(wrappers.reduce((text, wrap) => wrap(text), start + command));
        expect([verdict(wrapped('rm a'), policy), verdict(wrapped('ls a'), policy)]).toEqual([
          'deny',
          'allow',
        ]);
      }),
    );
  });

  test.for([
    ['deep', `${'$('.repeat(20_000)}ls${')'.repeat(20_000)}`],
    ['long', `env ${'-a '.repeat(20_000)}`],
  ])('matches a command that is too %s to search', ([, command]) => {
    expect(verdict(run(command), policy)).toBe('deny');
  });
});

describe('an edit', () => {
  test.for(['new/folder/a', 'code/a', '.gitignore', '..a', join(dir, 'linked/a')])(
    'of %s is inside',
    (path) => {
      expect(verdict(edit(path))).toBe('allow');
      expect(verdict(edit(path), { root: join(dir, 'linked') })).toBe('allow');
    },
  );

  test.for([
    ...['../a', `${root}2/a`, 'src/out/a', 'src/out/../a', 'dangling', 'loop', 'none/../src/out/a'],
    ...['.git', '.GIT/config', 'src/.git/config', 'hooks/pre-commit'],
  ])('of %s is not, whatever else it edits', (path) => {
    expect(verdict(edit('a', path), { allow: ['Edit(src/*.js)'] })).toBe('otherwise');
  });

  test('is allowed by where it leads, not by its name', () => {
    expect(verdict(edit('src/out/a'), { allow: ['Edit(src/**)', 'Edit(a)'] })).toBe('otherwise');
    expect(verdict(edit('.git/info/exclude'), { allow: ['Edit(.git/info)'] })).toBe('allow');
  });
});

test.for([
  ['Read(.env)', read('a/.env'), read('.env.example')],
  ['Read(.env)', read('alias'), edit('.env')],
  ['Read(.env)', read('../outside/.ENV'), read()],
  ['Read(./.env)', read('.env'), read('a/.env')],
  ['Read(*.{pem,key})', read('a/.b.key'), read('a.keys')],
  ['Read(secrets/)', read('a/secrets/b/c'), read('secrets.md')],
  ['Read(~/.ssh/**)', read(join(homedir(), '.ssh/config')), read('.ssh/config')],
  ['Read(//etc/**)', read('/etc/hosts'), read('etc/hosts')],
  ['Edit(src/**)', edit('a', 'code/a'), edit('lib/src/a')],
  ['Write(/app/(shop)/+page.ts)', edit('app/(shop)/+page.ts'), edit('app/shop/page.ts')],
  ['Edit', edit('a'), read('a')],
  ['Bash', run('ls'), use('Shell')],
  ['WebFetch(domain:Example.com)', fetch('https://EXAMPLE.com.:8/a'), fetch('https://example.com@a.test')],
  ['WebFetch(domain:*.example.com)', fetch('https://a.b.example.com'), fetch('https://anexample.com')],
  ['WebSearch', use('web_search'), use('WebSearcher')],
  ['mcp__docs', use('mcp__docs__find'), use('mcp__docs2__find')],
  ['mcp__my_docs__find', use('my_docs_find'), use('mcp__my_docs__find_all')],
  ['mcp__docs__get_*', use('mcp__docs__get_page'), use('mcp__docs__put_page')],
])('the rule %s tells two actions apart, case %#', ([rule, matched, other]) => {
  const policy = { permissions: 'full', deny: [rule] };
  expect([verdict(matched, policy), verdict(other, policy)]).toEqual(['deny', 'allow']);
});

test('a wildcard means what the regular expression means', () => {
  const textOf = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
  fc.assert(
    fc.property(textOf('ab'), textOf('ab*'), (text, pattern) => {
      expect(matchesWildcard(text, pattern)).toBe(
        new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(text),
      );
    }),
    { numRuns: 1000 },
  );
});

test('whatever the rule and the action, a rule that is in both lists never allows more', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab *$(){}[]<>|&;`\'"\\/.~!#=\n', 'sh ', 'eval ') });
  const rule = fc
    .tuple(fc.constantFrom('Bash', 'Edit', 'Read'), text)
    .map(([tool, pattern]) => `${tool}(${pattern})`)
    .filter((written) => parseRule(written).ok);
  const action = fc.tuple(fc.constantFrom(run, edit, read), text).map(([make, each]) => make(each));
  fc.assert(
    fc.property(rule, action, (written, each) => {
      expect([verdict(each), 'deny']).toContain(verdict(each, { allow: [written], deny: [written] }));
    }),
    { numRuns: 2000 },
  );
});

test.for([
  ['a', true],
  ['/tmp/scratch.txt', true],
  ['/own/temp/a/b', true],
  ['/own/temporary/a', false],
  ['/tmp/../etc/hosts', false],
  ['.git', false],
  ['hooks/pre-commit', false],
  ['loop/a', false],
])('the default mode says of an edit of %s: %s', ([path, allowed]) => {
  expect(confine(edit(path), root, { TMPDIR: '/own/temp/' }).allowed).toBe(allowed);
});

describe('advice on a denial', () => {
  const advise = (action, deny = []) =>
    howToAllow(
      action,
      { permissions: 'workspace', approvals: { allow: [], deny, otherwise: 'deny' }, root },
      {},
    );

  test.for([
    [run('npm test -- "a b"'), ['Bash(npm test -- "a b")']],
    [run('cd src && CI=1 make | tail'), ['Bash(cd src)', 'Bash(CI=1 make)', 'Bash(tail)']],
    [run('make > "$LOG"'), ['Bash']],
    [edit('/opt/app/a.txt'), ['Edit(//opt/app/a.txt)']],
    [fetch('https://docs.example.com/a'), ['WebFetch(domain:docs.example.com)']],
    [fetch(undefined), ['WebFetch']],
    [use('mcp__docs__search'), ['mcp__docs__search']],
    [use('my-docs_search'), ['MyDocsSearch']],
  ])('names rules that allow the action, case %#', ([action, allow]) => {
    expect(JSON.parse(`[${/^add (.*) to agent/.exec(advise(action))[1]}]`)).toEqual(allow);
    expect(verdict(action, { allow })).toBe('allow');
  });

  test('offers `otherwise` only where that would allow it', () => {
    expect(advise(run('ls'))).toContain('otherwise');
    expect(advise(edit('/opt/a'))).not.toContain('otherwise');
  });

  test('names every deny rule in the way, and what is needed besides', () => {
    expect(advise(read('.env'), ['Read(.env)', 'ls', 'Read'])).toBe(
      'take `Read(.env)` and `Read` out of agent.approvals.deny',
    );
    expect(advise(run('ls'), ['ls'])).toMatch(/^take `ls` out of .*, and add "Bash\(ls\)"/);
  });
});
