/** Builds dist/: the CLI, the service's two processes, the workflow bundle and the web page. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { root, sourceDigest } from './sources.js';

process.chdir(root);

/** Bundled CommonJS packages still `require` Node's own modules. */
const REQUIRE =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);";

const forNode = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Loading one file is several times faster than loading a package's hundreds. These have native code.
  // undici is loaded on first use, since only a proxy needs it.
  external: ['@temporalio/*', 'libsql', 'pg', 'pino', 'undici'],
  banner: { js: REQUIRE },
  write: false,
};

const [workflow, ...bundles] = await Promise.all([
  // Bundling takes seconds, which no start of the service should pay.
  bundleWorkflowCode({
    workflowsPath: resolve('src/workflows/loop.ts'),
    logger: new DefaultLogger('WARN'),
    webpackConfigHook: (config) => ({
      ...config,
      // Stack traces need the map, and each start would parse the sources for nothing.
      devtool: 'inline-nosources-source-map',
      output: {
        ...config.output,
        // Stack traces in Temporal's UI would otherwise name the builder's folders.
        devtoolModuleFilenameTemplate: ({ resourcePath }) => join('pawl', resourcePath.replace(root, '')),
      },
    }),
  }),
  build({
    ...forNode,
    entryPoints: { library: 'src/library/index.ts', service: 'src/service/main.ts' },
    splitting: true,
  }),
  build({
    ...forNode,
    entryPoints: ['cli', 'worker'].map((out) => ({ in: 'src/system/launch.ts', out })),
    banner: {},
  }),
  // Each as the one function that launch.ts calls. It is read whole, so an install cannot change a live worker.
  build({
    ...forNode,
    entryPoints: { 'cli.code': 'src/cli/main.ts', 'worker.code': 'src/service/worker.ts' },
    format: 'cjs',
    banner: { js: '(function (require, importMetaUrl) { "use strict";' },
    footer: { js: '})' },
    define: { 'import.meta.url': 'importMetaUrl' },
    supported: { 'dynamic-import': false },
    // Names stay, for stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
  }),
  build({
    entryPoints: ['main.tsx', 'styles/index.css', 'index.html', 'icon.svg'].map((file) => ({
      in: `src/web/${file}`,
      out: 'web',
    })),
    outdir: 'dist',
    loader: { '.html': 'copy', '.svg': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  }),
]);

const files = new Map(
  bundles.flatMap(({ outputFiles }) => outputFiles).map(({ path, text }) => [path, text]),
);
files.set(resolve('dist/workflow-bundle.js'), workflow.code);
// These run inside a gate's command, as they are.
const PROBES = 'src/ecosystems/runners/probes';
for (const path of readdirSync(PROBES, { recursive: true }).filter((each) => /\.(cjs|py)$/.test(each)))
  files.set(resolve('dist/probes', path), readFileSync(join(PROBES, path), 'utf8'));

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist'))
  if (!files.has(resolve('dist', name))) rmSync(resolve('dist', name), { recursive: true });
const id = createHash('sha256');
for (const [path, text] of files) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  id.update(text);
}
chmodSync('dist/cli.js', 0o755);

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
writeFileSync(
  'dist/build.json',
  JSON.stringify({ version, id: id.digest('hex').slice(0, 16), source: sourceDigest() }),
);

// `plan` does all that `validate` does, and all that `run` does before it calls the service.
const plan = ['plan', 'loops/add-feature.yaml', '--input', 'feature=a', '--input', 'criteria=b'];
const PAWL_HOME = mkdtempSync(join(tmpdir(), 'pawl-build-'));
for (const args of [['cli', ...plan], ['worker']])
  execFileSync(process.execPath, ['scripts/code-cache.js', ...args], {
    env: { PATH: process.env.PATH, PAWL_HOME },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
rmSync(PAWL_HOME, { recursive: true });
