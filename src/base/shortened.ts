/** How a shortened result ends. It tells the model where the rest is, and its group is the id of that. */
export const SHORTENED = /\n\[Shortened\. To page through all \d+ lines, call read_file with path "result:(\d+)"\.\]/;
