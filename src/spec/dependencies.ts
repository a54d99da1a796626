/** A worklist's items, and which of them wait for which. */
import { oneLine, shortList } from '../protocol/text.ts';
import type { BoxPlace } from '../protocol/workflow.ts';
import type { Box } from './checklist.ts';

export interface Item {
  /** JSON. */
  value: unknown;
  /** One short line, for people. Two items may have the same. */
  label: string;
  box?: BoxPlace;
}

/** `needs` are the places, in the same list, of the items that it waits for. They all come before it. */
export type OrderedItem = Item & { needs?: number[] };

/** A `reason` completes "Cannot read the items: …". */
export type Ordered = { ok: true; items: OrderedItem[] } | { ok: false; reason: string };

const DEPENDS_ON = /^[ \t]*(?:[-*+][ \t]+)?dependsOn:(.*)$/gim;
/** Prose, which may also name what is no item. */
const MENTIONS = /^[ \t]*(?:[-*+][ \t]+)?(?:depends[ _-]on|dependencies|blocked by):(.*)$/gim;

/** As listed, but each after those that it depends on. `boxes` are all of a checklist's, open or not. */
export function inOrder(items: Item[], boxes?: Box[]): Ordered {
  const entries = items.map(({ value, box }) => (box ? entryOfBox(String(value)) : entryOf(value)));
  const places = new Map<string, number[]>();
  for (const [place, { ids }] of entries.entries())
    for (const id of ids) places.set(id, [...(places.get(id) ?? []), place].slice(0, 2));
  const states = new Map<string, Box['state']>();
  for (const { title, state } of boxes ?? [])
    for (const id of idsIn(title)) if (state !== 'ticked' || !states.has(id)) states.set(id, state);
  const nameOf = (place: number) => `"${items[place]?.label}"`;

  const needs: number[][] = [];
  for (const [place, { dependsOn, mentions = [] }] of entries.entries()) {
    const refuse = (why: string): Ordered => ({ ok: false, reason: `the item ${nameOf(place)} ${why}` });
    if (!dependsOn) return refuse('has a dependsOn that is no list of ids; write it like ["A", 2]');
    const own = new Set<number>();
    const isAnother = (id: string) => places.get(id)?.length === 1 && places.get(id)?.[0] !== place;
    for (const id of [...dependsOn, ...mentions.filter(isAnother)]) {
      const [found, twin] = places.get(id) ?? [];
      const on = `depends on "${oneLine(id, 80)}"`;
      if (twin !== undefined) return refuse(`${on}, which is the id of several; give each its own`);
      if (found !== undefined) own.add(found);
      else if (!states.has(id)) return refuse(`${on}, which is no item's id; correct it, or take it out`);
      else if (states.get(id) !== 'ticked')
        return refuse(`${on}, which is neither ticked nor among the items; do that first, or leave both out`);
    }
    needs.push([...own]);
  }

  const order = sorted(needs);
  if ('circle' in order) {
    const names = order.circle.map(nameOf);
    const who =
      names.length > 1 ? `${shortList(names, 10)} depend on each other` : `${names} depends on itself`;
    return { ok: false, reason: `${who}, in a circle; take one dependsOn out` };
  }
  return {
    ok: true,
    items: [...order.places.keys()].map((was) => {
      const own = needs[was]?.map((place) => order.places.get(place) as number) ?? [];
      return { ...(items[was] as Item), ...(own.length > 0 && { needs: own.sort((a, b) => a - b) }) };
    }),
  };
}

/** `dependsOn` is undefined if it cannot be read. */
function entryOf(value: unknown): { ids: string[]; dependsOn?: string[]; mentions?: string[] } {
  const { id, dependsOn } = (typeof value === 'object' ? (value ?? {}) : {}) as Record<string, unknown>;
  const isId = (each: unknown) => typeof each === 'string' || typeof each === 'number';
  const wanted = [dependsOn ?? []].flat().filter((each) => each !== '');
  return {
    ids: isId(id) ? [String(id)] : [],
    dependsOn: wanted.every(isId) ? wanted.map(String) : undefined,
  };
}

function entryOfBox(text: string): ReturnType<typeof entryOf> {
  const [title = ''] = text.split('\n', 1);
  const details = text.slice(title.length).replace(/\*\*|`/g, '');
  const idsAfter = (label: RegExp) =>
    [...details.matchAll(label)]
      .flatMap(([, ids = '']) => ids.split(',').map((id) => id.trim()))
      .filter(Boolean);
  const mentions = idsAfter(MENTIONS).flatMap((words) => words.replace(/\(.*/, '').split(/ and |[;&]/));
  return {
    ids: idsIn(title),
    dependsOn: idsAfter(DEPENDS_ON),
    mentions: mentions.map((id) => id.trim().replace(/\.$/, '')),
  };
}

/** A box's id stands before the first colon, as in `US-2: Renew`. */
function idsIn(title: string): string[] {
  const id = /^(.+?):\s/.exec(title.replace(/\*\*|`/g, ''))?.[1];
  return id === undefined ? [] : [id];
}

/** Each old place with its new one, in the new order. No recursion, since a chain may be the whole list. */
function sorted(needs: number[][]): { places: Map<number, number> } | { circle: number[] } {
  const places = new Map<number, number>();
  for (const start of needs.keys()) {
    const path = places.has(start) ? [] : [start];
    const onPath = new Set(path);
    for (let last = path.at(-1); last !== undefined; last = path.at(-1)) {
      const next = needs[last]?.find((place) => !places.has(place));
      if (next === undefined) {
        places.set(last, places.size);
        path.pop();
      } else if (onPath.has(next)) return { circle: path.slice(path.indexOf(next)) };
      else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
  return { places };
}
