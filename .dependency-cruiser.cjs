/** The arrows between the folders of src. Any folder may also import `spec` and `protocol`. */
const MAY_IMPORT = {
  spec: [],
  protocol: [],
  view: [],
  contracts: ['server'],
  system: [],
  run: ['forges'],
  store: ['run'],
  client: [],
  workflows: ['fleet', 'run'],
  fleet: ['activities', 'run', 'store', 'system'],
  runtimes: ['system'],
  ecosystems: ['system'],
  forges: ['system'],
  memory: ['store', 'system'],
  activities: ['ecosystems', 'forges', 'run', 'runtimes', 'system', 'store', 'memory', 'workflows'],
  engine: ['forges', 'run', 'store', 'system', 'memory', 'view', 'workflows'],
  server: ['engine'],
  service: [
    'activities',
    'engine',
    'fleet',
    'forges',
    'run',
    'server',
    'store',
    'system',
    'runtimes',
    'memory',
  ],
  cli: ['client', 'ecosystems', 'forges', 'mcp', 'system', 'view'],
  mcp: ['client', 'view'],
  web: ['client', 'view'],
  library: ['client'],
};

const error = (name, from, to) => ({ name, severity: 'error', from, to });
const TYPES = ['type-only', 'type-import'];

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) =>
      error(
        `${folder}-imports`,
        { path: `^src/${folder}/` },
        { path: '^src/', pathNot: `^src/(${[folder, 'spec', 'protocol', ...allowed].join('|')})/` },
      ),
    ),
    error('unknown-folder', { path: '^src/', pathNot: `^src/(${Object.keys(MAY_IMPORT).join('|')})/` }, {}),
    error('one-seam-to-the-fleet', { pathNot: '^src/fleet/' }, { path: '^src/fleet/(?!index|workflow)' }),
    error(
      'only-messages-leave-the-workflow',
      { path: '^src/engine/' },
      { path: '^src/workflows/(?!messages)' },
    ),
    error(
      'activities-take-only-the-decisions',
      { path: '^src/activities/' },
      { path: '^src/workflows/(?!decide|restart|rosters|state)' },
    ),
    error('protocol-is-the-bottom', { path: '^src/protocol/' }, { path: '^src/spec/' }),
    error('no-cycles', { path: '^src/' }, { circular: true }),
    error('unresolved', { path: '^src/' }, { couldNotResolve: true }),
    // Those three files are deterministic too.
    error(
      'workflows-are-deterministic',
      { path: '^src/(workflows/|fleet/workflow.ts)' },
      {
        pathNot:
          '^src/workflows/|^src/(spec/duration|run/live-state|fleet/workflow).ts$|@temporalio/workflow/',
        dependencyTypesNot: TYPES,
      },
    ),
    error('the-view-runs-in-a-browser', { path: '^src/view/' }, { dependencyTypes: ['core'] }),
    // Temporal's packages take half a second to load.
    error(
      'surfaces-never-load-temporal',
      { path: '^src/(cli|client|ecosystems|forges|mcp|view|web|library|spec|protocol)/' },
      { path: '@temporalio/' },
    ),
    error(
      'no-dev-dependencies',
      { path: '^src/' },
      { dependencyTypes: ['npm-dev', 'npm-no-pkg'], dependencyTypesNot: TYPES },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'default', 'types'],
    },
  },
};
