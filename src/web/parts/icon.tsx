const RING = 'M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z';

const PATHS = {
  check: 'M3.5 8.5l3 3 6-7',
  cross: 'M4 4l8 8M12 4l-8 8',
  dash: 'M4.5 8h7',
  ring: 'M8 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7z',
  spinner: 'M13 8a5 5 0 1 1-5-5',
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  alert: `${RING}M8 4.75V8.5M8 11v.1`,
  theme: `${RING}M8 1.75v12.5M8 5h5.4M8 8h6.2M8 11h5.4`,
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  play: 'M5 3l8 5-8 5z',
  stop: 'M4 4h8v8H4z',
  rerun: 'M2.75 8a5.25 5.25 0 1 0 1.7-3.87L2.75 5.75M2.75 2.5v3.25H6',
  speech: 'M2.5 3h11v8H8l-3 2.5V11H2.5z',
  merge: 'M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10',
  outside: 'M9.5 2.5h4v4M13.5 2.5l-6 6M11.5 9.5v4h-9v-9h4',
  leave: 'M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8h-7',
  chevron: 'M6 4l4 4-4 4',
  up: 'M4 12l8-8M6 4h6v6',
  down: 'M8 3v10M4 9l4 4 4-4',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14',
  inbox: 'M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14',
  commit: 'M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM1.5 8h4M10.5 8h4',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
