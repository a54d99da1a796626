import { randomBytes } from 'node:crypto';
import type { Home, Settings } from '../protocol/home.ts';
import { readJson, writeJson } from '../system/files.ts';

/** Call with the home's lock held. */
export function loadSettings(home: Home): Settings {
  const stored = readJson<Settings>(home.settingsFile);
  if (stored) return stored;
  const token = (kind: string) => `pawl_${kind}_${randomBytes(24).toString('base64url')}`;
  const settings = {
    id: randomBytes(4).toString('hex'),
    readToken: token('read'),
    controlToken: token('control'),
    ports: {},
  };
  writeJson(home.settingsFile, settings);
  return settings;
}
