import { recall, remember } from './storage.ts';

const KEY = 'pawl.theme';

export function applyTheme(): void {
  document.documentElement.style.colorScheme = recall(KEY) ?? '';
}

/** Going back to the system's theme also follows it again. */
export function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (recall(KEY) ?? system) === 'dark' ? 'light' : 'dark';
  remember(KEY, next === system ? null : next);
  applyTheme();
}
