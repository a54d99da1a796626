/**
 * One shape for a real Gitea and the stand-ins for GitHub and GitLab, so that one suite runs against each.
 *
 *   const forges = useForges();
 *   describe.each(forges.kinds)('on %s', (kind) => {
 *     it('…', async () => { const site = await forges.host(kind, new Project()); });
 *   });
 *
 * `host` gives the project an `origin` with main pushed, and the variables that choose the forge and hold the token.
 * People are named: `pawl` has that token, and may write but not administer. `writer` may write, and `reader` may not.
 *
 *   check(commit, { name, state, log })   `state` is pending, passed or failed. On Gitea the log is the check's summary.
 *   review(number, { by, verdict, body, comments: [{ file, line, body }] })   `verdict` is as in forge.ts, or absent.
 *   comment(number, { by, body })
 *   push(branch, files)                   Commits as someone else, on a new branch from main if need be. Gives the commit.
 *   merge(number), close(number)          As `writer`.
 *   pull(number)                          { state, title, body, draft, branch, base, head, labels }, or undefined.
 *   threads(number)                       [{ file, line, comments: [{ by, body }] }]. A lone comment is a thread without a file.
 *   git(command)                          Reads the forge's own repository.
 *   server                                For a stand-in: `requests`, `counted` and `interfere`, as in stand-in.js.
 *
 * All but `push` and `git` are async, and `by` is `writer` unless given.
 */
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, onTestFinished } from 'vitest';
import { GITEA, Gitea } from './gitea.js';
import { startGitHub } from './github.js';
import { startGitLab } from './gitlab.js';
import { writeFiles } from './project.js';
import { addRemote } from './stand-in.js';

/** Call at the top of a test file. Gitea starts on first use, and ends with the file's last test. */
export function useForges() {
  let started;
  const gitea = () => {
    started ??= Gitea.start();
    return started;
  };
  afterAll(async () => (await started)?.remove());
  return {
    kinds: [...(GITEA ? ['gitea'] : []), 'github', 'gitlab'],
    gitea,
    async host(kind, project, whenFinished = onTestFinished) {
      const site =
        kind === 'gitea' ? await (await gitea()).host(project) : await standIn(kind, project, whenFinished);
      Object.assign(project.env, site.env);
      return { ...site, kind, push: (branch, files) => push(project, site.url, branch, files) };
    },
  };
}

async function standIn(kind, project, whenFinished) {
  const remote = addRemote(project, kind === 'gitlab' ? 'git@127.0.0.1:acme/web/shop.git' : undefined);
  const server = await (kind === 'gitlab' ? startGitLab : startGitHub)(remote, whenFinished);
  return { ...server.site, server, env: server.env, git: remote.git, url: remote.bare };
}

function push(project, url, branch, files) {
  const dir = mkdtempSync(join(project.dir, 'clone-'));
  project.sh(`git clone -q '${url}' . && (git switch -q '${branch}' || git switch -q -c '${branch}')`, dir);
  writeFiles(dir, files);
  const commit = 'git -c user.name=Writer -c user.email=writer@example.com commit -qm "Change by hand"';
  return project.sh(`git add -A && ${commit} && git push -q origin HEAD && git rev-parse HEAD`, dir);
}
