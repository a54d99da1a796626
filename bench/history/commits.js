/** Which commits of a history change source. */

const CODE =
  /\.([cm]?[jt]sx?|vue|svelte|pyi?|go|rs|rb|php|java|kts?|scala|swift|cs|c|cc|cpp|h|hpp|exs?|erl|hs|ml|lua|pl|dart|zig|sh)$/;
/** Docs, tests, and the dot folders that hold CI. */
const OTHER_FOLDER =
  /(^|\/)(docs?|examples?|tests?|__tests__|__mocks__|spec|e2e|testdata|fixtures|\.[^/]+)\//;
const TEST_FILE = /(^|\/)(test_[^/]*|conftest\.py)$|[._](test|spec)\.\w+$/;
const DEPENDENCIES =
  /(^|\/)(package\.json|pyproject\.toml|requirements[^/]*\.txt|go\.mod|Cargo\.toml|Gemfile|[^/]*[.-]lock(\.\w+)?)$/;

const isSource = (path) => CODE.test(path) && !OTHER_FOLDER.test(path) && !TEST_FILE.test(path);

/** Newest first. A merge and a first commit have no one parent to start from. */
export function* sourceCommits(git, tip) {
  for (const line of git('rev-list', '--min-parents=1', '--max-parents=1', '--parents', tip).split('\n')) {
    if (line === '') continue;
    const [id, parent] = line.split(' ');
    const paths = git('diff-tree', '-r', '-z', '--name-only', parent, id).split('\0');
    if (!paths.some(isSource)) continue;
    const message = git('log', '-1', '--format=%B', id).trim() || 'Make the change.';
    const subject = message.split('\n')[0].replace(/\p{Cc}/gu, ' ');
    yield {
      id,
      parent,
      message,
      subject,
      changesDependencies: paths.some((path) => DEPENDENCIES.test(path)),
    };
  }
}
