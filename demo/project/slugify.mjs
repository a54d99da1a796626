/** Turns a title into the last part of a URL. */
export function slugify(title) {
  return title.replace(' ', '-');
}
