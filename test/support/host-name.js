// Loaded with --import. Gives the process the host name in HOST_NAME, as a container has one of its own.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

os.hostname = () => process.env.HOST_NAME;
syncBuiltinESMExports();
