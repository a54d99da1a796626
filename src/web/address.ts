/** Where the reader is. It lives in the address's fragment, which a browser never sends. */
import { useEffect, useState } from 'preact/hooks';
import { unlessThrown } from '../protocol/errors.ts';

export interface Address {
  path: string[];
  query: URLSearchParams;
}

type Query = Record<string, string | number | undefined>;

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = () => setHash(location.hash);
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  return parse(hash);
}

function parse(hash: string): Address {
  const [path = '', query] = hash.slice(1).split('?');
  return { path: path.split('/').filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

function decode(part: string): string {
  return unlessThrown(() => decodeURIComponent(part)) ?? part;
}

export function linkTo(path: string[], query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, `${value}`])).toString();
  return `#/${path.map(encodeURIComponent).join('/')}${search && `?${search}`}`;
}

export function runLink(id: string, query?: Query): string {
  return linkTo(['runs', id], query);
}

/** Changes part of the query, with no new entry in the history. */
export function setQuery(change: Query): void {
  const { path, query } = parse(location.hash);
  location.replace(linkTo(path, { ...Object.fromEntries(query), ...change }));
}
