/** The `verification` key: the gates' names, their order, and their part of the plan. */
import { posix } from 'node:path';
import { quote } from './diagnostics.ts';
import type { SpecDraft } from './draft.ts';
import type { GatePlan } from './plan.ts';
import type { Spec } from './schema.ts';

type Gate = Spec['verification'][number];

const NAME_WORDS = 3;
const NAME_LENGTH = 32;

export function checkGateNames(draft: SpecDraft): void {
  const firstUse = new Map<string, number>();
  for (const [index, gate] of (draft.spec.verification ?? []).entries()) {
    const name = gate?.name?.trim();
    if (name === undefined) continue;
    const first = firstUse.get(name);
    if (first === undefined) firstUse.set(name, index);
    else {
      const problem = {
        message: `Two gates are named ${quote(name)}.`,
        hint: `The other is on line ${draft.lineOf(['verification', first])}. Rename one of them.`,
      };
      // A name that comes through an alias is written once, so only the entry tells the gates apart.
      const path = ['verification', index, 'name'];
      if (draft.lineOf(path) < draft.lineOf(['verification', index]))
        draft.errorAtKey(path.slice(0, 2), problem);
      else draft.error(path, problem);
    }
  }
}

/** In the order they run: by level, and as written within one. */
export function planGates(gates: Gate[]): GatePlan[] {
  const unique = uniqueNames(gates.flatMap((gate) => gate.name ?? []));
  return gates
    .map((gate) => planGate(gate, (text) => gate.name ?? unique(nameFrom(text))))
    .sort((a, b) => a.level - b.level);
}

/** `name` gives the gate's own name or, when it has none, one made from the text that is passed. */
function planGate(gate: Gate, name: (text: string) => string): GatePlan {
  return { kind: 'run', name: name(gate.run), level: gate.level, run: gate.run, timeoutMs: gate.timeout };
}

/** Numbers a name that is taken. Case does not count, as on some file systems. */
function uniqueNames(reserved: string[]): (name: string) => string {
  const taken = new Set(reserved.map((name) => name.toLowerCase()));
  const nextNumber = new Map<string, number>();
  return (name) => {
    let number = nextNumber.get(name) ?? 2;
    let candidate = name;
    while (taken.has(candidate)) candidate = `${name}-${number++}`;
    nextNumber.set(name, number);
    taken.add(candidate);
    return candidate;
  };
}

/** `CI=1 npm test -- --bail` gives `npm-test`. Only `a-z`, digits and `-` come out. */
function nameFrom(command: string): string {
  const main = command
    .replaceAll('\\\n', ' ')
    .split(/\n|&&|[|;<>]/)
    .find((part) => !/^\s*($|#|(cd|set|export|source)\s)/.test(part));
  const words = (main ?? '')
    .split(/\s+/)
    .filter((word) => !/^(-|\d$|\w+=)/.test(word))
    .map((word) => slug(posix.basename(word)))
    .filter((word) => word !== '');
  return slug(words.slice(0, NAME_WORDS).join('-').slice(0, NAME_LENGTH)) || 'gate';
}

function slug(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
}
