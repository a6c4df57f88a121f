type KeysOf<Union> = Union extends unknown ? keyof Union : never;

/**
 * A union whose members may not have each other's fields. Any field can be read, and is undefined in the members that
 * lack it.
 */
export type Exclusive<Union, Whole = Union> = Union extends unknown
  ? Union & { [Key in Exclude<KeysOf<Whole>, keyof Union>]?: undefined }
  : never;

/** Whether this is a plain object, and neither a list nor an instance of a class. */
export const isKeys = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;
