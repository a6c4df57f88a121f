goal: Make the tests pass, and add one line about the fixes to CHANGES.md.
workspace:
  protect: ["test/**", "package.json"]
done_when:
  - run: node --test
  - { file: CHANGES.md, min_words: 5 }
approve: []
budget: { steps: 40, tokens: 500k, time: 30m }
