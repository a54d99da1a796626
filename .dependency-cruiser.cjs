/** The arrows between the folders of src. Any folder may also import `spec` and `protocol`. */
const MAY_IMPORT = {
  spec: [],
  protocol: [],
  view: [],
  contracts: ['server'],
  system: [],
  run: [],
  store: ['run'],
  client: [],
  workflows: ['run'],
  runtimes: ['system'],
  ecosystems: ['system'],
  memory: ['store'],
  activities: ['ecosystems', 'run', 'runtimes', 'system', 'store', 'memory'],
  engine: ['run', 'store', 'system', 'memory', 'view'],
  server: ['engine'],
  service: ['activities', 'engine', 'run', 'server', 'store', 'system', 'runtimes', 'memory'],
  cli: ['client', 'ecosystems', 'mcp', 'view'],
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
    error('protocol-is-the-bottom', { path: '^src/protocol/' }, { path: '^src/spec/' }),
    error('no-cycles', { path: '^src/' }, { circular: true, viaOnly: { dependencyTypesNot: TYPES } }),
    error('unresolved', { path: '^src/' }, { couldNotResolve: true }),
    // The two files are pure, and import only types.
    error(
      'workflows-are-deterministic',
      { path: '^src/workflows/' },
      {
        pathNot: '^src/workflows/|^src/(spec/duration|run/live-state).ts$|@temporalio/workflow/',
        dependencyTypesNot: TYPES,
      },
    ),
    error('the-view-runs-in-a-browser', { path: '^src/view/' }, { dependencyTypes: ['core'] }),
    // Temporal's packages take half a second to load.
    error(
      'surfaces-never-load-temporal',
      { path: '^src/(cli|client|ecosystems|mcp|view|web|library|spec|protocol)/' },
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
