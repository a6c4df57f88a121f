goal: >-
  Make the library's minified bundle smaller, with the same behaviour for every input and option.
  Keep the source readable: remove duplication and dead code, and do not minify by hand.

workspace:
  path: package
  protect: [test, package.json]

# Only what the tests and the bundler need. The library's own development tools are many, and old.
setup: >-
  npm install --prefix node_modules/.tools --silent tape@5 iconv-lite@0.4 safer-buffer@2 esbuild@0.25 &&
  ln -s .tools/node_modules/{.bin,tape,iconv-lite,safer-buffer} node_modules/

milestones:
  - id: shrink
    title: Shrink the bundle
    minimize:
      run: node_modules/.bin/esbuild lib/index.js --bundle --minify --log-level=error | wc -c
      rounds: 20
      patience: 4

invariants:
  - run: node test/index.js
    matches: "^# pass  317$"

review: true
budget: { steps: 300, tokens: 10M, time: 2h }
