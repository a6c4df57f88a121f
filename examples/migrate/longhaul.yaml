goal: >-
  Convert the library from JavaScript to strict TypeScript, with the same behaviour. Each lib/NAME.js becomes
  src/NAME.ts and is from then on compiled from it, so do not edit lib/ by hand. Keep CommonJS, with `export =` and
  `import name = require()`. Give real types, and do not silence the compiler.

workspace:
  path: package
  isolation: copy # your checkout is not touched: the work arrives as a branch
  protect: [test, package.json]

# Only what the tests and the compiler need. The library's own development tools are many, and old.
setup: >-
  npm install --prefix node_modules/.tools --silent tape@5 iconv-lite@0.4 safer-buffer@2 typescript@5 &&
  ln -s .tools/node_modules/{.bin,tape,iconv-lite,safer-buffer} node_modules/

milestones:
  - id: port
    title: Port lib/{item}.js to src/{item}.ts
    for_each: [formats, utils, parse, stringify, index] # each after those that it imports
    checks:
      - run: >-
          node_modules/.bin/tsc --strict --noEmitOnError --skipLibCheck --module commonjs --target es2017 --lib es2017
          --typeRoots none --rootDir src --outDir lib src/{item}.ts
      - run: test -e src/{item}.ts && ! grep -n '@ts-' src/{item}.ts

invariants:
  - run: node test/index.js
    matches: "^# pass  317$"

budget: { steps: 300, tokens: 10M, time: 2h }
