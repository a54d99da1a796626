/** What the page remembers. A browser may refuse storage, and it then lasts until the page is closed. */
const unsaved = new Map<string, string | null>();

export function recall(key: string): string | null {
  try {
    return localStorage.getItem(key);
  } catch {
    return unsaved.get(key) ?? null;
  }
}

export function remember(key: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  } catch {
    unsaved.set(key, value);
  }
}

const THEME = 'pawl.theme';

export function applyTheme(): void {
  document.documentElement.style.colorScheme = recall(THEME) ?? '';
}

/** Going back to the system's theme also follows it again. */
export function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (recall(THEME) ?? system) === 'dark' ? 'light' : 'dark';
  remember(THEME, next === system ? null : next);
  applyTheme();
}
