/** One tick of `trigger.poll`. The runs that it finds start from the inbox. */
import { call } from './call.ts';

export function pawlPoll(loop: string) {
  return call('pollLoop', loop, { summary: `poll for ${loop}` });
}
