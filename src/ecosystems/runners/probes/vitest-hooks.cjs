/** Module hooks that hand Vitest's main class to vitest.cjs. */
const KEY = 'pawl.vitest';

function exposed(url, loaded) {
  if (loaded.format !== 'module' || !url.includes('/vitest/dist/')) return loaded;
  const text = typeof loaded.source === 'string' ? loaded.source : new TextDecoder().decode(loaded.source);
  if (!/^(class Vitest|var Vitest = class) \{/m.test(text)) return loaded;
  return { ...loaded, source: `${text}\n;globalThis[Symbol.for('${KEY}')]?.(Vitest);` };
}

exports.KEY = KEY;
exports.exposed = exposed;
exports.load = async (url, context, next) => exposed(url, await next(url, context));
