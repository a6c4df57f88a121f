/** The two ways to get at what the sandbox has refused. Both the model and the owner read this. */
export const howToAllow = (entry: string, key: "network" | "paths"): string =>
  `The model can ask for ${entry} with request_access, or the owner can add ${entry} to \`tools.shell.${key}\``;
