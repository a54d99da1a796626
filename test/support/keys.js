/** Made-up keys in the shapes of real ones. They are built here, so that no scanner finds one in this repository. */
import { createHash } from 'node:crypto';

export function noise(length, seed = '') {
  const bytes = createHash('shake256', { outputLength: length * 2 })
    .update(`${length}${seed}`)
    .digest();
  return bytes.toString('base64').replace(/\W/g, '').slice(0, length);
}

export const KEYS = {
  anthropic: `sk-ant-api03-${noise(93)}AA`,
  openai: `sk-proj-${noise(74)}T3BlbkFJ${noise(74, 'b')}`,
  github: `ghp_${noise(36)}`,
  aws: `AKIA${noise(16).toUpperCase()}`,
  slack: `xoxb-2718281828459-3141592653589-${noise(24)}`,
  stripe: `sk_live_${noise(25)}`,
};
