goal: >-
  Move the tests from Mocha and Chai to node:test and node:assert/strict. Keep every test, its name, and exactly what it asserts.

workspace:
  path: "{repo}"
  isolation: copy # your checkout is not touched: the work arrives as a branch
  protect: [src, lib, package.json]

setup: test ! -e package-lock.json || npm ci

milestones:
  - id: convert
    title: Convert {item}
    for_each: "test/**/*.test.js"
    parallel: 16 # no test file depends on another
    batch: 4 # and each is a small job
    checks:
      - run: node --test {item}
      - run: grep -q node:test {item} && ! grep -nwE 'mocha|chai' {item}
      - run: test "$(grep -cE '\b(it|test)\(' {item})" -ge "$(git show HEAD:./{item} | grep -cE '\bit\(')"

review: true

budget: { steps: 2000, tokens: 50M, time: 2h }
