/** Settles whether a run's commits are signed. */
import type { EventData } from '../../protocol/events.ts';
import { type Identity, signingProblem, unsigned } from '../../system/git/commits.ts';
import type { Git } from '../../system/git/git.ts';
import { signingOf } from '../../system/git/signing.ts';

/** For a run that delivers. A rerun of one that signed goes on trying, so that it delivers nothing unsigned. */
export async function withSigning(
  git: Git,
  by: Identity,
  notices: EventData<'loop.notice'>[],
): Promise<Identity> {
  const signing = await signingOf(git);
  if (!signing) return unsigned(by);
  const problem = by.signing ? undefined : await signingProblem(git, { ...by, signing });
  if (problem === undefined) return { ...by, signing };
  notices.push({
    level: 'warning',
    message:
      "Your git signs commits, but cannot do so now without asking, so this run's are unsigned. " +
      `To have them signed, unlock your key in gpg-agent or ssh-agent, and start again. Git said: ${problem}`,
  });
  return by;
}
