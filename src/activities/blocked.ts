/** Something on this machine needs a person. The run ends `blocked`, and its worktree stays as it is. */
export class Blocked extends Error {
  override readonly name = 'Blocked';
}
