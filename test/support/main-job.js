/** The replies of a model that mends one bug as a real one does, with the tools of Claude Code or of Codex. */
import { dirname, join } from 'node:path';
import { lookingAround } from './looking-around.js';

const STILL_RUNNING = /running with session ID (\d+)/;

const signed = (sign, text) => text.replace(/^/gm, sign);

/** Each replaces the whole lines `from` with `to`. */
const EDITS = {
  claude: (file_path, from, to) => [
    lookingAround('claude').read(file_path),
    { call: { name: 'Edit', args: { file_path, old_string: from, new_string: to } } },
  ],
  codex(path, from, to) {
    const patch = [`*** Update File: ${path}`, '@@', signed('-', from), signed('+', to)].join('\n');
    return [{ shell: `apply_patch <<'PATCH'\n*** Begin Patch\n${patch}\n*** End Patch\nPATCH` }];
  },
};

/**
 * `dependency` lists files outside the worktree, and `word` is searched for there and in the
 * worktree. `edits` are `[path, from, to]`. `heard` gets each tool's result.
 */
export function mending(runtime, { dependency, word, edits, scratch, suite }, heard = []) {
  const use = lookingAround(runtime);
  function* replies() {
    const root = /^ROOT=(\/.*)$/m.exec(yield { shell: 'echo "ROOT=$PWD"' })[1];
    for (const path of dependency) yield use.read(path);
    for (const folder of [dirname(dependency[0]), dirname(join(root, edits[0][0]))])
      yield use.search(word, folder);
    yield { write: { path: scratch, content: 'A thought.\n' } };
    for (const [path, from, to] of edits)
      for (const reply of EDITS[runtime](join(root, path), from, to)) yield reply;
    let output = yield { shell: `${suite}; echo "The suite exited with $?"` };
    // Codex hands a slow command back before it has ended.
    while (STILL_RUNNING.test(output)) {
      const session_id = Number(STILL_RUNNING.exec(output)[1]);
      output = yield {
        call: { name: 'write_stdin', args: { session_id, chars: '', yield_time_ms: 30_000 } },
      };
    }
  }
  const script = replies();
  return ({ latest, afterTool }) => {
    if (afterTool) heard.push(latest);
    return script.next(latest).value ?? { text: 'Mended, and tested.' };
  };
}
