/** `/` goes to the search field, and `j` and `k` move among rows. */
export function onShortcut(event: KeyboardEvent): void {
  const busy = (event.target as Element).closest('input, textarea, select, dialog');
  if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = targetOf(event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
}

function targetOf(key: string): HTMLElement | null | undefined {
  if (key === '/') return document.querySelector<HTMLElement>('input[type=search]');
  if (key !== 'j' && key !== 'k') return undefined;
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
  const at = rows.indexOf(document.activeElement as HTMLElement);
  return rows[Math.max(0, at + (key === 'j' ? 1 : -1))];
}
