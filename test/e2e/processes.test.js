import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { idOf, isAlive, Project, pauseAt, writeFiles } from '../support/project.js';

const linux = process.platform === 'linux';
const stubborn = (
  name,
  wrapper,
) => `${wrapper} sh -c 'trap "" TERM; echo ${idOf('$$')} > "$0"; while :; do sleep 1; done' $OUT/${name} &
  until [ -s $OUT/${name} ]; do sleep 0.05; done`;

test.runIf(linux)(
  'cancelling ends children that ignore SIGTERM or left the session, and no later turn starts',
  async () => {
    const project = new Project();
    const children = { plain: '', session: 'setsid', bare: 'setsid -f env -i' };
    const starts = Object.entries(children).map(([name, wrapper]) => stubborn(name, wrapper));
    const agent = ['echo $PAWL_TURN >> $OUT/turns', ...starts, 'trap "" TERM', pauseAt('work')].join('\n');
    const run = await project.start({ agent, gate: 'false' });
    await project.reached('work');
    const alive = () => Object.keys(children).filter((name) => isAlive(project.out(name)));
    expect(alive()).toHaveLength(3);

    expect(await project.json('cancel', run.id)).toMatchObject({ code: 0, state: 'cancelled' });
    expect(alive()).toEqual([]);
    expect(project.out('turns')).toBe('1\n');
    expect((await project.pawl('wait', run.id)).code).toBe(130);
  },
);

test.runIf(linux)('what an agent leaves running is gone before the gates run', async () => {
  const project = new Project();
  const agent = `${stubborn('daemon', 'setsid -f env -i')}; touch done`;
  const run = await project.start({ agent, gate: `test -e done && { ${pauseAt('gate')}; }` });
  await project.reached('gate');
  expect(isAlive(project.out('daemon'))).toBe(false);
  project.release('gate');
  await project.until(run, { state: 'success', turns: 1 });
});

test.runIf(linux)(
  'a gate that prints 200 MB leaves memory flat, and its failures reach a bounded prompt',
  async () => {
    const project = new Project(undefined, { ownService: true });
    await project.run({ agent: 'touch done', gate: 'test -e done' });
    const worker = project.sh(
      `ps -A -o pid=,ppid=,args= | awk '$2 == ${project.service.pid} && /worker.js/ { print $1 }'`,
    );
    const peakMb = () =>
      Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${worker}/status`, 'utf8'))[1]) / 1024;
    const before = peakMb();

    const noise = 'yes "a passing test, one of very many in this suite" | head -c 100000000';
    const gate = `test -e done && exit; echo first words; ${noise}; printf '\\nFAIL %s\\n' "needle test"; ${noise}; echo; echo last words; exit 1`;
    const run = await project.run({ agent: 'cat > $OUT/prompt; touch done', gate });
    expect(run.state).toBe('success');
    expect(project.out('prompt')).toMatch(/FAIL needle test[\s\S]*first words[\s\S]*cut[\s\S]*last words/);
    expect(project.out('prompt').length).toBeLessThan(12_000);
    expect(peakMb() - before).toBeLessThan(100);
  },
);

test('characters stay whole across pipe chunks and cuts', async () => {
  const text = '测试失败👨‍👩‍👧‍👦é';
  const dribble = `const bytes = Buffer.from('${text}');
    for (const byte of bytes) { process.stdout.write(Buffer.of(byte)); await new Promise((done) => setTimeout(done, 2)); }
    process.stdout.write('${text}'.repeat(Number(process.argv[2])));`;
  const project = new Project({ 'say.mjs': dribble });
  const run = await project.run({
    agent: 'cat > $OUT/prompt; node say.mjs 0; touch done',
    gate: 'node say.mjs 20001; test -e done',
  });
  expect(project.out('prompt')).toContain(`cut: the output was ${Buffer.byteLength(text) * 20002} bytes`);
  expect(project.out('prompt').replaceAll('👨‍👩‍👧‍👦', '')).not.toMatch(
    /\uFFFD|\u200D|\p{Emoji_Presentation}/u,
  );
  expect((await project.events(run, 'message.delta')).map((delta) => delta.text).join('')).toBe(text);
});

test('an input arrives unchanged, as text', async () => {
  const project = new Project({ x: 'precious' });
  const input = `"; rm -rf x; $(id) {{ goal }} \`id\` '\n-- \\ é`;
  const run = await project.run(
    {
      inputs: { 'the-text': {} },
      goal: 'Handle <{{ inputs.the-text }}>.',
      agent: 'cat > $OUT/prompt; printf %s "$PAWL_INPUT_THE_TEXT" > $OUT/agent; touch done',
      gate: 'printf %s "$PAWL_INPUT_THE_TEXT" > $OUT/gate; test -e done -a -e x',
    },
    '--input',
    `the-text=${input}`,
  );
  expect(run.state).toBe('success');
  expect([project.out('agent'), project.out('gate')]).toEqual([input, input]);
  expect(project.out('prompt')).toContain(`Handle <${input}>.`);
});

test("commands get the shell's environment, then envFile, then env, and none of it is kept", async () => {
  const project = new Project();
  Object.assign(project.env, { A: 'shell', B: 'shell', C: 'shell', SHELL_TOKEN: 'tok-from-the-shell' });
  project.write({ 'secrets.env': '\uFEFFB=file\r\nC="file"\r\nFILE_SECRET=sec-from-the-file\r\n' });
  const agent = `env > $OUT/env; ${pauseAt('work')}; echo "$SHELL_TOKEN"; touch done`;
  const gate = 'echo "gate-output-$A $FILE_SECRET"; test -e done';
  const { id } = await project.start({
    agent,
    gate,
    envFile: 'repo/secrets.env',
    env: { C: 'spec' },
    passEnv: ['SHELL_TOKEN'],
  });
  await project.reached('work');
  expect(project.sh('ls -l environment.json', join(project.home, 'runs', id))).toMatch(/^-rw-------/);
  project.release('work');
  const run = await project.client.wait(id);

  expect(
    Object.fromEntries(
      project
        .out('env')
        .split('\n')
        .map((line) => line.split('=')),
    ),
  ).toMatchObject({
    A: 'shell',
    B: 'file',
    C: 'spec',
    PAWL_RUN_ID: run.id,
    PAWL_TURN: '1',
    PAWL_STEP: 'work',
    PAWL_ATTEMPT: '1',
    PAWL_BASE: run.base,
    PAWL_SPEC_DIR: project.dir,
  });
  expect(project.sh('ls', join(project.home, 'runs', run.id))).not.toContain('environment');
  expect(project.files(run.checkpoint)).toEqual(['README.md', 'done']);
  const { stdout: log } = await project.pawl('logs', run.id);
  expect(log).toContain('gate-output-shell [secret]');
  expect(log).not.toMatch(/tok-from|sec-from/);
  expect(project.history(run).text).not.toMatch(/tok-from|sec-from|gate-output|touch done/);
});

test('a run started from a git hook does not work on the checkout that the hook names', async () => {
  const project = new Project();
  const env = { GIT_DIR: join(project.repo, '.git'), GIT_INDEX_FILE: join(project.repo, '.git/index') };
  const head = project.sh('git rev-parse main');
  const spec = project.spec({ agent: 'touch done; git add done; git commit -qm mine', gate: 'test -e done' });
  expect((await project.spawn(['run', spec], { env }).done).code).toBe(0);
  expect(project.sh('git rev-parse main; git status --porcelain')).toBe(head);
});

test("an agent's control characters never reach the terminal", async () => {
  const project = new Project();
  writeFiles(project.outDir, { evil: 'before\x1b]0;title\x07\x1b[2J\x9b31mafter\n' });
  const { stdout } = await project.pawl(
    'run',
    project.spec({ agent: 'cat $OUT/evil; touch done', gate: 'cat $OUT/evil; test -e done' }),
  );
  expect(stdout).toContain('beforeafter');
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
});
