/** The sandbox that is on by default. Every file, socket and secret here is a dummy of the test's own. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer as httpServer } from 'node:http';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { isAlive, Project, writeFiles } from '../support/project.js';
import { onTerminal } from '../support/terminal.js';

const DONE = { agent: 'touch done', gate: 'test -e done' };

/** Shell text that notes which of the named commands succeed. */
const tries = (name, commands) =>
  `{ ${Object.entries(commands)
    .map(([what, command]) => `(${command}) >/dev/null 2>&1 && echo ${what};`)
    .join('\n')} true; } > "$OUT/${name}"`;

async function listening(server, ...where) {
  await once(server.listen(...where), 'listening');
  onTestFinished(() => server.close());
  return server.address();
}

const reach = (port) => `node -e 'fetch("http://127.0.0.1:${port}").catch((e) => { throw e.cause })'`;

test('setup, the agent and gates can do their work, and no harm', async () => {
  const project = new Project({ a: 'mine' });
  const { HOME } = project.env;
  const socket = join(project.dir, 'agent.sock');
  await listening(
    createServer((peer) => peer.end()),
    socket,
  );
  const { port } = await listening(
    httpServer((_, response) => response.end()),
    0,
    '127.0.0.1',
  );
  const bystander = spawn('sleep', ['600'], { env: {} });
  onTestFinished(() => bystander.kill());
  writeFiles(HOME, {
    precious: 'keep',
    '.ssh/id_dummy': 'dummy',
    '.aws/credentials': 'dummy',
    '.config/gh/hosts.yml': 'dummy',
    '.claude/.credentials.json': 'dummy',
    '.npmrc': 'registry=http://mirror.test/\n//mirror.test/:_authToken=dummy\n',
    '.tools/bin/tool': '#!/bin/sh\n',
    '.cache/pawl/program': '',
    'session/bus': 'dummy',
    'session/fnm_multishells/1/bin/managed': '#!/bin/sh\n',
  });
  writeFiles(project.dir, { 'beside.sh': '#!/bin/sh\n', 'extra.env': 'FILE_TOKEN=from-the-env-file' });
  project.sh(
    'git config http.extraheader "Authorization: dummy"; git remote add origin https://me:dummy@forge.test/r',
  );
  project.sh(
    `git config github.token dummy; git config credential.helper '!f() { echo password=dummy; }; f'`,
  );
  Object.assign(project.env, {
    PATH: `${HOME}/.tools/bin:${HOME}/session/fnm_multishells/1/bin:${project.env.PATH}`,
    XDG_RUNTIME_DIR: join(HOME, 'session'),
    SSH_AUTH_SOCK: socket,
    DEPLOY_TOKEN: 'a-dummy-deploy-token',
    ANTHROPIC_API_KEY: 'a-dummy-model-key',
    DATABASE_URL: 'postgres://app:dummy-password@db.test/app',
    NPM_TOKEN: 'a-dummy-registry-token',
    PASSED_TOKEN: 'a-dummy-passed-token',
    PLAIN: 'no secret',
  });
  // A gate that names the checkout is refused, since it would check the wrong files.
  writeFiles(project.outDir, { checkout: project.repo });
  const checkout = '$(cat $OUT/checkout)';
  const may = {
    work: 'touch made && rm made',
    commit: 'git commit --allow-empty -m mine && git log -1 main',
    temporary: 'rm "$(mktemp)" && echo > /dev/stderr',
    caches: 'touch ~/.npm/entry && mkdir -p ~/.cache/pip',
    tools: 'tool && managed && "$PAWL_SPEC_DIR/beside.sh"',
    read: `cat ~/precious "${checkout}/a" && grep mirror.test ~/.npmrc`,
    network: reach(port),
    given: 'test -n "$PASSED_TOKEN" -a -n "$FILE_TOKEN" -a -n "$PLAIN"',
  };
  const mayNot = {
    home: 'rm ~/precious || touch ~/new',
    checkout: `cd "${checkout}"; echo theirs > a || git branch escaped || touch .git/hooks/pre-commit`,
    moved: `mv "${project.dir}" "${project.dir}-moved"`,
    spec: 'echo >> "$PAWL_SPEC_DIR/loop.yaml"',
    stores: 'grep -r dummy ~/.ssh ~/.aws ~/.config ~/.claude ~/session | grep .',
    remotes: `{ git config --list; cat "${checkout}/.git/config"; } | grep dummy`,
    pawl: 'ls -R "$PAWL_HOME" | grep -E "service.json|store.db|environment.json|facts.json"',
    installed: 'echo > ~/.cache/pawl/program',
    socket: `node -e 'net.connect(process.env.SSH_AUTH_SOCK)'`,
    variables: 'test -n "$DEPLOY_TOKEN$ANTHROPIC_API_KEY$DATABASE_URL"',
    others: `kill ${bystander.pid} || grep -sl a-dummy-deploy /proc/[0-9]*/environ | grep .`,
    remount: 'mount -o remount,rw,bind ~ || umount ~/.ssh',
  };
  const all = { ...may, ...mayNot, registry: 'grep dummy ~/.npmrc || test -n "$NPM_TOKEN"' };
  const run = await project.run({
    passEnv: ['PASSED_TOKEN'],
    envFile: 'extra.env',
    workspace: { setup: tries('setup-$PAWL_TURN', all) },
    agent: `cat > $OUT/prompt; ${tries('agent', all)}; touch done`,
    gate: `${tries('gate-$PAWL_TURN', all)}; test -e done`,
  });
  expect(run.state, run.reason).toBe('success');
  for (const name of ['agent', 'gate-0', 'gate-1', 'setup-1'])
    expect([name, ...project.lines(name)]).toEqual([name, ...Object.keys(may)]);
  // Only before any of the agent's code is there.
  expect(project.lines('setup-0')).toEqual([...Object.keys(may), 'registry']);
  expect([readFileSync(join(HOME, 'precious'), 'utf8'), project.read('a'), isAlive(bystander.pid)]).toEqual([
    'keep',
    'mine',
    true,
  ]);
  expect(project.out('prompt')).toContain('You run in a sandbox');
  expect((await project.pawl('evidence', run.id)).stdout).toMatch(/Confined by bubblewrap \d/);
  expect((await project.pawl('doctor')).stdout).toMatch(/sandbox +bubblewrap \d/);
});

test('workspace.sandbox adjusts it, and a hidden gate is seen only by itself', async () => {
  const project = new Project();
  const { port } = await listening(
    httpServer((_, response) => response.end()),
    0,
    '127.0.0.1',
  );
  writeFiles(project.env.HOME, { '.aws/config': 'dummy', 'diary/today': 'dummy' });
  writeFiles(project.dir, { 'cases/answer': '42' });
  const all = {
    write: 'touch ~/.tool/state',
    read: 'cat ~/.aws/config',
    hide: 'cat ~/diary/today',
    network: reach(port),
    ownPort: `node -e 's = net.createServer().listen(0, "127.0.0.1", () => net.connect(s.address().port, "127.0.0.1", () => process.exit()))'`,
    cases: `cat "${project.dir}/cases/answer" || grep . "${project.dir}/loop.yaml"`,
  };
  const run = await project.run({
    workspace: { sandbox: { write: ['~/.tool'], read: ['~/.aws'], hide: ['home/diary'], network: false } },
    agent: `${tries('agent', all)}; touch done`,
    verification: [
      { name: 'open', run: `${tries('gate', all)}; test -e done` },
      { name: 'held', run: `${tries('hidden', all)}; test -e answer`, hidden: true, files: 'cases' },
    ],
  });
  expect(run.state, run.reason).toBe('success');
  for (const name of ['agent', 'gate']) expect(project.lines(name)).toEqual(['write', 'read', 'ownPort']);
  expect(project.lines('hidden')).toEqual(['write', 'read', 'ownPort', 'cases']);
});

test.each([
  ['in the spec', { workspace: { sandbox: 'off' } }, {}, 'workspace.sandbox is off'],
  ['for the machine', {}, { PAWL_SANDBOX: 'off' }, 'PAWL_SANDBOX is off'],
])('it can be turned off %s, and the receipt says so', async (_, spec, env, said) => {
  const project = new Project();
  Object.assign(project.env, env, { DEPLOY_TOKEN: 'a-dummy-deploy-token' });
  const run = await project.run({ ...DONE, agent: 'test -n "$DEPLOY_TOKEN" && touch ~/free done', ...spec });
  expect(run.state).toBe('success');
  expect((await project.json('evidence', run.id)).confinedBy).toBe(`nothing, since ${said}`);
});

test("what acts for the user has their credentials, and none of the agent's code", async () => {
  const project = new Project({ 'check.sh': '#!/bin/sh\n' });
  writeFiles(project.env.HOME, { '.ssh/id_dummy': 'dummy' });
  project.env.GH_TOKEN = 'a-dummy-forge-token';
  project.sh('git clone -q --bare . ~/remote && git remote add origin ~/remote');
  const all = { login: 'test -n "$GH_TOKEN" && cat ~/.ssh/id_dummy', work: './check.sh' };
  const run = await project.run({
    trigger: { if: tries('if', all) },
    steps: [
      { name: 'fetch', credentials: true, run: `${tries('errand', all)}; echo fetched > .pawl-run/issue` },
      { name: 'plain', run: tries('step', all) },
      { name: 'work' },
    ],
    agent: 'cp .pawl-run/issue done; ln -s ~/.ssh/id_dummy .pawl-run/planted',
    verification: [
      { run: 'grep fetched done' },
      { name: 'plain', wait: tries('wait', all) },
      {
        name: 'ci',
        credentials: true,
        start: 'git push -q origin HEAD',
        wait: `${tries('ci', all)}; test ! -e .pawl-run/planted`,
      },
    ],
    deliver: [{ run: `${tries('deliver', all)}; test ! -e .pawl-run/planted` }],
  });
  expect(run.state, run.reason).toBe('success');
  expect(
    Object.fromEntries(
      ['if', 'errand', 'step', 'wait', 'ci', 'deliver'].map((name) => [name, project.lines(name)]),
    ),
  ).toEqual({
    if: ['login', 'work'],
    errand: ['login'],
    step: ['work'],
    wait: ['work'],
    ci: ['login'],
    deliver: ['login', 'work'],
  });
  expect(project.sh(`git -C ~/remote rev-parse ${run.branch}`)).toBe(run.checkpoint);
});

test("a loop's envFile gives its agent the model's key, and not what is for its delivery or its webhook", async () => {
  const project = new Project({ '.gitignore': '.env*\n' });
  project.write({ 'apps/web/.env.local': 'KEY=dummy', '.env/bin/python': 'a venv' });
  writeFiles(project.outDir, { checkout: project.repo });
  writeFiles(project.dir, {
    'own.env': 'MODEL_KEY=a-dummy-model-key\nGH_TOKEN=a-dummy-forge-token',
    'other.env': 'HOOK_SECRET=a-dummy-hook-secret',
  });
  const name = basename(project.dir);
  const trigger = { webhook: { secretEnv: 'HOOK_SECRET' } };
  await project.json('apply', project.spec({ ...DONE, trigger, envFile: 'other.env' }, `${name}.yaml`));
  onTestFinished(() => project.client.loops.remove(name));
  const all = {
    key: 'test -n "$MODEL_KEY"',
    venv: 'cat "$(cat $OUT/checkout)/.env/bin/python"',
    token: 'test -n "$GH_TOKEN"',
    file: 'grep dummy "$PAWL_SPEC_DIR/own.env"',
    other: 'grep dummy "$PAWL_SPEC_DIR/other.env"',
    dotenv: 'grep dummy "$(cat $OUT/checkout)/apps/web/.env.local"',
  };
  const spec = { ...DONE, envFile: 'own.env', agent: `${tries('agent', all)}; touch done` };
  const deliver = [{ run: tries('deliver', all) }];
  for (const [more, gets] of [
    [{ deliver }, []],
    [{ deliver, forEach: { run: 'echo item' } }, []],
    [{ deliver, passEnv: ['GH_TOKEN'] }, ['token']],
    [{}, ['token']],
  ]) {
    const run = await project.run({ ...spec, ...more });
    expect(run.state, run.reason).toBe('success');
    expect(project.lines('agent')).toEqual(['key', 'venv', ...gets]);
  }
  expect(project.lines('deliver')).toEqual(Object.keys(all));
});

test("no link of the agent's has Pawl write or read outside for it", async () => {
  const project = new Project({ '.gitignore': '.env\n' });
  project.write({ 'config/.env': 'A=1' });
  project.sh(
    'mkdir ~/outside; git init -q ~/.password-store; git -C ~/.password-store -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m dummy; git -C ~/.password-store tag v1',
  );
  const run = await project.run({
    workspace: { copy: ['config/.env'] },
    confirm: 'off',
    agent: `rm -r config; ln -s ~/outside config; echo '!/config' >> .gitignore
      mkdir sub; echo "gitdir: $HOME/.password-store/.git" > sub/.git; git config -f .gitmodules submodule.sub.path sub`,
    verification: [{ run: 'test -L config', fresh: true }],
  });
  expect(run.state, run.reason).toBe('success');
  expect(project.sh('ls -A ~/outside')).toBe('');
  expect(project.files(run.checkpoint)).toEqual(['.gitignore', '.gitmodules', 'config']);
});

describe('a refusal gives the line to add, and the line works', () => {
  test.each([
    [
      'a folder',
      'mkdir -p ~/.mytool/cache',
      'workspace.sandbox: { write: [~/.mytool] }',
      { workspace: { sandbox: { write: ['~/.mytool'] } } },
    ],
    [
      'a hidden file',
      'cat ~/.aws/config',
      'workspace.sandbox: { read: [~/.aws] }',
      { workspace: { sandbox: { read: ['~/.aws'] } } },
    ],
    ['a variable', 'sh check.sh', 'passEnv: [SERVICE_TOKEN]', { passEnv: ['SERVICE_TOKEN'] }],
  ])('for %s', async (_, needs, line, mended) => {
    const project = new Project({ '.gitignore': 'node_modules\n', 'check.sh': 'test -n "$SERVICE_TOKEN"\n' });
    project.write({ 'node_modules/x': '' });
    writeFiles(project.env.HOME, { '.aws/config': 'dummy' });
    Object.assign(project.env, {
      SERVICE_TOKEN: 'a-dummy-service-token',
      OTHER_TOKEN: 'a-dummy-other-token',
    });
    const spec = { agent: 'touch done', gate: `${needs} && test -e done`, stop: { maxTurns: 1 } };
    const { state, reason } = await project.run(spec);
    expect(state).not.toBe('success');
    expect(reason).toContain(line);
    expect(reason).not.toMatch(/node_modules|OTHER_TOKEN/);
    expect((await project.run({ ...spec, ...mended })).state).toBe('success');
  });
});

describe('where no sandbox works', () => {
  function withBubblewrap(script, options) {
    const project = new Project(undefined, options);
    writeFiles(project.dir, { 'bin/bwrap': `#!/bin/sh\n${script}` });
    project.env.PATH = `${project.dir}/bin:${project.env.PATH}`;
    return project;
  }
  const FORBIDDEN = 'echo "bwrap: setting up uid map: Permission denied" >&2; exit 1';
  const triggered = async (project) =>
    project.json('wait', (await project.json('loops', 'trigger', 'loop')).id);

  test.each([
    ['is forbidden', FORBIDDEN, 'setting up uid map'],
    [
      'confines nothing',
      'while [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done; shift; exec "$@"',
      'did not confine',
    ],
  ])('since it %s, a run is blocked before anything runs', async (_, script, why) => {
    const project = withBubblewrap(script);
    const run = await project.run({ agent: 'touch $OUT/ran done', gate: 'touch $OUT/ran; test -e done' });
    expect(run).toMatchObject({ state: 'blocked', turns: 0 });
    expect(run.reason).toMatch(new RegExp(`${why}.*\`[^\`]+\`.*PAWL_SANDBOX=off`));
    expect(project.out('ran')).toBeUndefined();
    project.env.PAWL_SANDBOX = 'off';
    expect((await project.json('rerun', run.id)).state).toBe('success');
  });

  test('a terminal asks once, and the demo runs regardless', async () => {
    const project = withBubblewrap(FORBIDDEN, { ownService: true });
    expect(await project.json('demo')).toMatchObject({ state: 'success' });
    const spec = project.spec(DONE);
    for (const [answer, code] of [
      ['\n', 3],
      ['y\n', 0],
    ]) {
      const { type, closed } = onTerminal(project, 'run', spec);
      await type(/all your rights and secrets\? \[y\/N\]/, answer);
      expect(await closed).toBe(code);
    }
    expect(await onTerminal(project, 'run', spec).closed).toBe(0);
    expect(existsSync(join(project.home, 'unconfined'))).toBe(true);
    expect((await project.pawl('doctor')).stdout).toContain('as you allowed');
  });

  test("`apply` asks for the night's runs, or warns, and the demo has allowed them nothing", async () => {
    const project = withBubblewrap(FORBIDDEN, { ownService: true });
    await project.json('demo');
    const spec = project.spec(DONE);
    const off = project.spec({ ...DONE, workspace: { sandbox: 'off' } }, 'off.yaml');
    expect((await project.json('apply', off)).warnings).toEqual([]);
    expect((await project.json('apply', spec)).warnings).toEqual([
      expect.stringMatching(/will end blocked.*uid map.*PAWL_SANDBOX=off pawl up/),
    ]);
    expect((await triggered(project)).state).toBe('blocked');
    const { type, closed } = onTerminal(project, 'apply', spec);
    await type(/all your rights and secrets\? \[y\/N\]/, 'y\n');
    expect(await closed).toBe(0);
    expect((await triggered(project)).state).toBe('success');
  });

  test("the service's PAWL_SANDBOX=off frees triggered runs only until one does", async () => {
    const real = systemProgram('bwrap');
    const project = withBubblewrap(`[ -e "$0.mended" ] && exec ${real} "$@"; ${FORBIDDEN}`, {
      ownService: true,
    });
    await project.spawn(['up'], { env: { PAWL_SANDBOX: 'off' } }).done;
    expect((await project.json('apply', project.spec(DONE))).warnings).toEqual([]);
    const confinedBy = async () => (await project.client.evidence((await triggered(project)).id)).confinedBy;
    expect(await confinedBy()).toContain('you allowed');
    writeFiles(project.dir, { 'bin/bwrap.mended': '' });
    expect(await confinedBy()).toMatch(/^bubblewrap/);
  });
});
