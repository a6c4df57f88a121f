// This script pipes standard input and output to a socket. An agent runs it to reach Longhaul's MCP server.
import { connect } from "node:net";

const socket = connect(String(process.argv[2])).on("close", () => process.exit());
process.stdin.pipe(socket).pipe(process.stdout);
