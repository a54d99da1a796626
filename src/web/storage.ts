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
