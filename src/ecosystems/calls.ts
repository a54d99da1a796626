import { forEachChild, parse, type SyntaxNode } from 'unbash';

export interface Call {
  /** The program and its arguments, without their quotes. */
  words: string[];
}

/** Each simple command that a shell script shows. */
export function callsIn(script: string): Call[] {
  const nodes: SyntaxNode[] = [parse(script)];
  for (const node of nodes) forEachChild(node, (child) => nodes.push(child));
  return nodes.flatMap((node) =>
    node.type === 'Command' && node.name
      ? { words: [node.name, ...node.args].map((word) => (word.type === 'Word' ? word.value : word.text)) }
      : [],
  );
}
