// Joins its standard input and output to a socket. An agent starts it as an MCP server, and so reaches Longhaul's.
import { connect } from "node:net";

const socket = connect(String(process.argv[2])).on("close", () => process.exit());
process.stdin.pipe(socket).pipe(process.stdout);
