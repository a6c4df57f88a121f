/*
 * This table holds everything that Longhaul knows about particular toolchains.
 *
 * A path separates alternatives with `|`. The first one whose names all have values is used. `$NAME` is a variable, or
 * a key in one of the toolchain's settings. `$CACHE`, `$CONFIG` and `$DATA` are the platform's usual folders.
 */

export interface Toolchain {
  /** A job whose own commands name one of these uses the toolchain. So does a project with one of the `marks`. */
  programs: string;
  marks?: RegExp;
  /** Commands see the owner's files in these folders, and what they add is the thread's own. */
  caches?: string[];
  /** Matches cached sources that the tool can unpack again. The thread's copies are deleted before final checks. */
  unpacked?: RegExp;
  /** The tool installs packages into the active environment, such as `~/.venv`, so that is overlaid like a cache. */
  hasEnvironments?: boolean;
  /** What commands may read. */
  shown?: string[];
  /** Commands see these files without their credentials. */
  settings?: string[];
  /** For settings that may hold a credential under any name: the only lines to keep, each matched as `section.line`. */
  keep?: RegExp;
  /** A line to add to the first of the settings. `$0` is the first cache. */
  extra?: string;
  variables?: RegExp;
}

export const TOOLCHAINS: Toolchain[] = [
  {
    programs: "npm npx",
    marks: /^package\.json$/,
    caches: ["$npm_config_cache/_cacache|$cache/_cacache|~/.npm/_cacache", "$npm_config_cache/_npx|~/.npm/_npx"],
    shown: ["$COREPACK_HOME|$CACHE/node/corepack", "$CACHE/node-gyp", "$PLAYWRIGHT_BROWSERS_PATH|$CACHE/ms-playwright"],
    settings: ["$NPM_CONFIG_USERCONFIG|~/.npmrc"],
    variables: /^(npm_config_(registry|cache|userconfig)|COREPACK_NPM_REGISTRY|PLAYWRIGHT_BROWSERS_PATH)$/i,
  },
  {
    programs: "pnpm",
    marks: /^pnpm-lock\.yaml$/,
    caches: ["$store-dir|$PNPM_HOME/store|$DATA/pnpm/store", "$CACHE/pnpm"],
    shown: ["$PNPM_HOME/global|$DATA/pnpm/global", "$PNPM_HOME/.tools|$DATA/pnpm/.tools", "$DATA/pnpm/nodejs"],
    settings: ["$CONFIG/pnpm/rc", "~/.npmrc"],
    // The store and the workspace are separate mounts, so pnpm would choose another store. With `CI` set, it would also
    // refuse to update its lockfile.
    extra: "store-dir=$0\nfrozen-lockfile=false",
  },
  {
    programs: "yarn",
    marks: /^yarn\.lock$/,
    caches: ["$YARN_CACHE_FOLDER|$CACHE/yarn", "~/.yarn/berry"],
    settings: ["~/.yarnrc", "~/.yarnrc.yml"],
    variables: /^YARN_(CACHE_FOLDER|REGISTRY|NPM_REGISTRY_SERVER)$/,
  },
  { programs: "bun bunx", marks: /^bun\.lockb?$/, caches: ["$BUN_INSTALL/install/cache|~/.bun/install/cache"] },
  { programs: "deno", marks: /^deno\.jsonc?$/, caches: ["$DENO_DIR|$CACHE/deno"] },
  {
    programs: "pip pip3 python python3 pytest",
    marks: /^(pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt)$/,
    caches: ["$PIP_CACHE_DIR|$CACHE/pip"],
    hasEnvironments: true,
    shown: ["~/.local/lib", "~/.local/pipx/venvs", "$DATA/pipx/venvs", "$DATA/pipx/shared"],
    settings: ["$PIP_CONFIG_FILE|$CONFIG/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"],
    variables: /^(PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST|CONFIG_FILE)|VIRTUAL_ENV)$/,
  },
  {
    programs: "uv uvx",
    marks: /^uv\.lock$/,
    caches: ["$UV_CACHE_DIR|$XDG_CACHE_HOME/uv|~/.cache/uv"],
    hasEnvironments: true,
    shown: ["$UV_PYTHON_INSTALL_DIR|$XDG_DATA_HOME/uv/python|~/.local/share/uv/python", "~/.local/share/uv/tools"],
    settings: ["$XDG_CONFIG_HOME/uv/uv.toml|~/.config/uv/uv.toml"],
    variables: /^UV_(INDEX|INDEX_URL|DEFAULT_INDEX|EXTRA_INDEX_URL|NATIVE_TLS|PYTHON|PYTHON_PREFERENCE)$/,
  },
  { programs: "poetry", marks: /^poetry\.lock$/, caches: ["$POETRY_CACHE_DIR|$CACHE/pypoetry"] },
  {
    programs: "conda mamba micromamba",
    marks: /^environment\.ya?ml$/,
    caches: ["~/.conda/pkgs", "$MAMBA_ROOT_PREFIX/pkgs|~/.mamba/pkgs"],
    hasEnvironments: true,
    shown: ["~/.conda/envs", "~/.conda/environments.txt"],
    settings: ["~/.condarc", "~/.mambarc"],
    variables: /^(CONDA_(EXE|PREFIX|DEFAULT_ENV|SHLVL|PYTHON_EXE)|MAMBA_EXE)$/,
  },
  {
    programs: "go",
    marks: /^go\.(mod|work)$/,
    caches: [
      "$GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod",
      "$GOPATH/pkg/sumdb|~/go/pkg/sumdb",
      "$GOCACHE|$CACHE/go-build",
    ],
    unpacked: /\/pkg\/mod\/(?!cache$)[^/]+$/,
    settings: ["$CONFIG/go/env"],
    variables:
      /^(GO(ROOT|PATH|MODCACHE|CACHE|PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE|FLAGS|TOOLCHAIN)|CGO_ENABLED)$/,
  },
  {
    programs: "cargo rustc",
    marks: /^Cargo\.toml$/,
    caches: ["$CARGO_HOME/registry|~/.cargo/registry", "$CARGO_HOME/git|~/.cargo/git"],
    unpacked: /\/(registry\/src|git\/checkouts)$/,
    shown: ["$RUSTUP_HOME|~/.rustup"],
    settings: ["$CARGO_HOME/config.toml|~/.cargo/config.toml", "$CARGO_HOME/config|~/.cargo/config"],
    keep: /^(?!env\.|build\.target-dir)/,
    variables: /^(RUSTFLAGS|RUSTUP_TOOLCHAIN)$/,
  },
  {
    programs: "mvn mvnw",
    marks: /^pom\.xml$/,
    caches: ["$localRepository|~/.m2/repository", "~/.m2/wrapper"],
    settings: ["~/.m2/settings.xml", "~/.m2/toolchains.xml"],
    variables: /^(JAVA_HOME|MAVEN_OPTS)$/,
  },
  {
    programs: "gradle gradlew",
    marks: /^(build|settings)\.gradle(\.kts)?$/,
    caches: ["$GRADLE_USER_HOME/caches|~/.gradle/caches", "$GRADLE_USER_HOME/wrapper|~/.gradle/wrapper"],
    shown: ["$GRADLE_USER_HOME/jdks|~/.gradle/jdks"],
    settings: ["$GRADLE_USER_HOME/gradle.properties|~/.gradle/gradle.properties"],
    keep: /^org\.gradle\./,
    variables: /^GRADLE_OPTS$/,
  },
  { programs: "sbt", marks: /^build\.sbt$/, caches: ["~/.ivy2/cache", "~/.sbt/boot", "$CACHE/coursier"] },
  { programs: "dotnet", marks: /\.(sln|[cf]sproj)$/, caches: ["~/.nuget/packages"], shown: ["$DOTNET_ROOT|~/.dotnet"] },
  { programs: "bundle gem", marks: /^Gemfile$/, caches: ["~/.gem/ruby", "~/.bundle/cache"], shown: ["~/.rvm"] },
  { programs: "composer", marks: /^composer\.json$/, caches: ["$CACHE/composer"] },
  { programs: "mix", marks: /^mix\.exs$/, caches: ["~/.hex/packages"], shown: ["~/.mix/archives"] },
  { programs: "dart flutter", marks: /^pubspec\.yaml$/, caches: ["~/.pub-cache/hosted", "~/.pub-cache/hosted-hashes"] },
  { programs: "ccache", marks: /^(Makefile|CMakeLists\.txt|meson\.build)$/, caches: ["$CCACHE_DIR|$CACHE/ccache"] },
  { programs: "make", variables: /^(CC|CXX|C(XX|PP)?FLAGS|LDFLAGS|PKG_CONFIG_PATH|LD_LIBRARY_PATH|MAKEFLAGS)$/ },
  {
    programs: "git",
    settings: ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config|~/.config/git/config"],
    keep: /^(user\.(name|email)|init\.|safe\.|core\.(autocrlf|eol)|http\.sslCAInfo)/i,
  },
  // Version managers that `programs.ts` cannot tell from what is on PATH.
  {
    programs: "mise volta",
    shown: [
      ...["$MISE_DATA_DIR|~/.local/share/mise", "$VOLTA_HOME/tools|~/.volta/tools", "$NVM_DIR|~/.nvm"],
      ...["~/.local/share/fnm", "~/.fnm", "~/.sdkman/candidates", "~/.ghcup", "~/.opam", "~/.nix-profile"],
    ],
    settings: ["~/.config/mise/config.toml", "~/.asdfrc"],
    keep: /^(tools\.|legacy_version_file)/,
    variables: /^([A-Z]+ENV_VERSION|ASDF_\w+_VERSION)$/,
  },
];

/** Version managers look for these in the workspace, in each folder above it, and in the home folder. */
export const VERSION_FILES =
  `.tool-versions .nvmrc .node-version .python-version .ruby-version .java-version .go-version
  rust-toolchain rust-toolchain.toml`.split(/\s+/);

/** Settings that lie inside an installation, such as that of Node, Maven or a Python environment. */
export const INSTALLED_SETTINGS = ["etc/npmrc", "conf/settings.xml", "pip.conf", ".condarc"];

/** Each names a file or a folder of certificates. */
export const CERTIFICATE_VARIABLES =
  `SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT
  GIT_SSL_CAINFO CARGO_HTTP_CAINFO CONDA_SSL_VERIFY npm_config_cafile`.split(/\s+/);
