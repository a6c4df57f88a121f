/** Matches the last line of a shortened result, which tells the model where the rest is. Captures the result's id. */
export const SHORTENED = /\n\[Shortened\. To page through all \d+ lines, call read_file with path "result:(\d+)"\.\]/;
