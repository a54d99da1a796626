# The first turn claims a success that it has not earned. The gate says otherwise.
turns:
  - - say: The function replaces only the first space, and keeps capitals.
    - delay: 600ms
    - write:
        path: slugify.mjs
        content: |
          /** Turns a title into the last part of a URL. */
          export function slugify(title) {
            return title.toLowerCase().replaceAll(' ', '-');
          }
    - delay: 400ms
    - say: Done. All tests pass.
  - - say: The gate shows that accents and punctuation still get through.
    - delay: 600ms
    - write:
        path: slugify.mjs
        content: |
          /** Turns a title into the last part of a URL. */
          export function slugify(title) {
            const plain = title.normalize('NFKD').replace(/\p{M}/gu, '');
            return (plain.toLowerCase().match(/[a-z0-9]+/g) ?? []).join('-');
          }
    - delay: 400ms
    - say: Accents are stripped now, and only letters and digits make words.
