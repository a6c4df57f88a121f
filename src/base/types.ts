/** Whether this is a plain object, and neither a list nor an instance of a class. */
export const isKeys = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;
