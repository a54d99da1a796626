/** One tick of `trigger.poll`. The runs that it finds go into the triggers' queue. */
import { call } from './call.ts';

export function pawlPoll(loop: string) {
  return call('pollLoop', loop, { summary: `poll for ${loop}` });
}
