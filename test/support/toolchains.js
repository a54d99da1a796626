/** Real package managers and test runners, each with a registry on loopback or in a folder. Nothing reaches the network. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { PROJECT } from './environment.js';
import { Project, scratchDir, writeFiles } from './project.js';

export const RUNNERS = join(PROJECT, 'test/runners/node_modules');

export const MANAGERS = {
  npm: {},
  pnpm: { pnpm: join(RUNNERS, 'pnpm/bin/pnpm.cjs') },
  'Yarn 1': { yarn: join(RUNNERS, 'yarn/bin/yarn.js') },
  'Yarn 4': { yarn: join(RUNNERS, '@yarnpkg/cli-dist/bin/yarn.js') },
};

export class Starter extends Project {
  /** `programs` go on its PATH, by name. */
  constructor(files, programs = {}, env = {}) {
    super(files);
    const bin = join(this.dir, 'bin');
    mkdirSync(bin);
    for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
    Object.assign(this.env, { PATH: `${bin}:${this.env.PATH}` }, env);
  }

  /** npx finds c8 among the global programs, and so fetches nothing. */
  static forNode(files, manager, { url }) {
    const programs = {
      ...MANAGERS[manager],
      c8: join(PROJECT, 'node_modules/c8/bin/c8.js'),
      tsc: join(PROJECT, 'node_modules/typescript/bin/tsc'),
    };
    const project = new Starter(files, programs, {
      npm_config_registry: url,
      npm_config_audit: 'false',
      npm_config_fund: 'false',
      npm_config_update_notifier: 'false',
      ...(manager === 'Yarn 1' && { YARN_REGISTRY: url, YARN_DISABLE_SELF_UPDATE_CHECK: 'true' }),
      ...(manager === 'Yarn 4' && {
        YARN_NPM_REGISTRY_SERVER: url,
        YARN_UNSAFE_HTTP_WHITELIST: '127.0.0.1',
        YARN_ENABLE_TELEMETRY: '0',
      }),
    });
    project.env.npm_config_prefix = project.dir;
    return project;
  }

  /** Unlike `sh`, it leaves this process free to serve a registry. */
  try(command, dir = '.', env = {}) {
    return this.spawn([], { prefix: ['sh', '-c', command], cwd: join(this.repo, dir), env }).done;
  }

  /** The lines that it prints. It must succeed. */
  async do(command, dir, env) {
    const { code, stdout, stderr } = await this.try(command, dir, env);
    if (code !== 0) throw new Error(`\`${command}\` exited with ${code}:\n${stdout}${stderr}`);
    return stdout.split('\n').filter(Boolean);
  }

  /** Makes the lock file, and leaves nothing else behind. */
  async lock(command) {
    await this.do(`${command} && git add -A && git commit -qm lock --allow-empty && git clean -qfdx`);
  }

  /** What `pawl init LOOP` gives in `dir`, with the spec that it writes outside the repository as `written`. */
  async init(loop, dir = '.', ...args) {
    const file = join(scratchDir(), `${loop}.yaml`);
    const cwd = join(this.repo, dir);
    const { stdout } = await this.spawn(['init', loop, '--json', '-o', file, ...args], { cwd }).done;
    const result = JSON.parse(stdout);
    if (result.error) throw new Error(result.error.message);
    return { ...result, written: parse(readFileSync(file, 'utf8')) };
  }

  /** The values that these loops get, together. */
  async values(loops, dir) {
    const all = await Promise.all(loops.map((loop) => this.init(loop, dir)));
    return Object.assign({}, ...all.map(({ values }) => values));
  }
}

function zip(file, files) {
  const cwd = scratchDir();
  writeFiles(cwd, files);
  mkdirSync(dirname(file), { recursive: true });
  const script =
    'import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "w") as z:\n for n in sys.argv[2:]: z.write(n)';
  execFileSync('python3', ['-c', script, file, ...Object.keys(files)], { cwd });
}

/** A Go module proxy in a folder. `versions` gives the source of each. */
export function goProxy(module, versions) {
  const proxy = scratchDir();
  const dir = join(proxy, module, '@v');
  const mod = `module ${module}\n\ngo 1.19\n`;
  writeFiles(dir, { list: `${Object.keys(versions).join('\n')}\n` });
  for (const [Version, source] of Object.entries(versions)) {
    writeFiles(dir, { [`${Version}.mod`]: mod, [`${Version}.info`]: JSON.stringify({ Version }) });
    const top = `${module}@${Version}`;
    zip(join(dir, `${Version}.zip`), { [`${top}/go.mod`]: mod, [`${top}/lib.go`]: source });
  }
  return `file://${proxy}`;
}

/** A folder of wheels, each of which only points at the packages of `python`. So the real ones run. */
export function wheelsOf(python, names) {
  const wheels = scratchDir();
  const print = (code) =>
    execFileSync(python, ['-c', `import importlib.metadata, site; print(${code})`]).toString();
  for (const name of names) {
    const info = `${name}-99.dist-info`;
    zip(join(wheels, `${name}-99-py3-none-any.whl`), {
      [`${name}.pth`]: print('site.getsitepackages()[0]'),
      [`${info}/entry_points.txt`]: print(
        `importlib.metadata.distribution('${name}').read_text('entry_points.txt')`,
      ),
      [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 99\n`,
      [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
      [`${info}/RECORD`]: '',
    });
  }
  return wheels;
}
