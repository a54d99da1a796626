/** The kinds of project that Pawl knows only by a file and a command. */
import type { Ecosystem, Toolchain } from './ecosystem.ts';
import type { Folder } from './folder.ts';

/** A file that marks the project, its test command, and its setup. */
const SIMPLE: [RegExp, string, string?][] = [
  [/^deno\.jsonc?$/, 'deno test --allow-all'],
  [/^gradlew$/, './gradlew test'],
  [/^build\.gradle(\.kts)?$/, 'gradle test'],
  [/^mvnw$/, './mvnw --batch-mode test'],
  [/^pom\.xml$/, 'mvn --batch-mode test'],
  [/^\.rspec$/, 'bundle exec rspec', 'bundle install'],
  [/^Gemfile$/, 'bundle exec rake test', 'bundle install'],
  [/^phpunit\.xml(\.dist)?$/, 'vendor/bin/phpunit', 'composer install'],
  [/^mix\.exs$/, 'mix test', 'mix deps.get'],
  [/\.(slnx?|[cf]sproj)$/, 'dotnet test'],
  [/^Package\.swift$/, 'swift test'],
];

export const others: Ecosystem = {
  detect,
  checks: {
    runners: /\b(deno|gradlew?|mvnw?|bundle|rake|rspec|composer|phpunit|mix|dotnet|swift)\b/,
    settings: [
      [
        /(^|\/)(\.rspec|\.rubocop[\w-]*\.yml|Rakefile|(phpunit|phpstan|psalm)\.(xml|neon)(\.dist)?|[^/]+\.runsettings)$/,
      ],
      [/(^|\/)(gradlew|mvnw|\.mvn\/[^/]+\.config|junit-platform\.properties|checkstyle\.xml)$/],
    ],
  },
  programs: /^(deno|gradlew?|mvnw?|bundle|rake|rspec|ruby|composer|php|phpunit|mix|dotnet|swift)$/,
  needsInstall: ({ install, calls, mayUse }) =>
    mayUse && !calls.some(({ words }) => words.join(' ').startsWith(install)),
};

function detect({ names }: Folder): Toolchain | undefined {
  for (const [pattern, test, setup] of SIMPLE) {
    const mark = names.find((name) => pattern.test(name));
    if (mark) return { test, setup };
  }
  return undefined;
}
