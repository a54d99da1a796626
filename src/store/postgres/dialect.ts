import { PostgresDialect, PostgresQueryCompiler } from 'kysely';

/**
 * Gives each number its own type, as SQLite does. PostgreSQL would take that of the column beside it,
 * and refuse to compare an `integer` with a large number, or a time with a fraction.
 */
export class TypedDialect extends PostgresDialect {
  override createQueryCompiler(): PostgresQueryCompiler {
    return new Compiler();
  }
}

class Compiler extends PostgresQueryCompiler {
  protected override appendValue(value: unknown): void {
    super.appendValue(value);
    if (typeof value === 'number')
      this.append(Number.isSafeInteger(value) ? '::bigint' : '::double precision');
  }
}
