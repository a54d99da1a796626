/** For a program that trims a prompt, and then takes one that starts with a slash for a command of its own. */
export function neverACommand(prompt: string): string {
  return /^\s*\//.test(prompt) ? `Task:\n${prompt}` : prompt;
}
