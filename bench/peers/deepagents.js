import { createDeepAgent, FilesystemBackend } from "deepagents";
import { task } from "./child.js";
import { checkpointer, drive, model } from "./langchain.js";

await drive(
  createDeepAgent({ model, checkpointer, backend: new FilesystemBackend({ rootDir: task.folder, virtualMode: true }) }),
);
