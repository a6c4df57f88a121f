// The second half of the build, after tsc. The three bundles are made side by side.
import { bundleCli } from "./bundle-cli.js";
import { bundleLibrary } from "./bundle-library.js";
import { bundlePage } from "./bundle-page.js";

await Promise.all([bundleCli(), bundleLibrary(), bundlePage()]);
