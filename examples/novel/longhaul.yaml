# The premise is the goal, so every prompt holds it word for word.
goal: >-
  Write a novel of 30 chapters on this premise. The last keeper of a lighthouse that is about to be automated finds that
  its log, kept since 1871, records wrecks a week before they happen. The next entry names her brother's boat.

workspace:
  protect: [longhaul.yaml]
tools: { shell: false }

milestones:
  - id: outline
    title: Outline the novel
    instructions: Write outline.md, with the characters and a paragraph under each heading from "Chapter 1" to "Chapter 30".
    checks: [{ file: outline.md, matches: "Chapter 30", min_words: 900 }]
    approve: true # no chapter is written before you have read it

  - id: chapter
    title: Write chapter {item}
    for_each: { count: 30 }
    instructions: >-
      Read outline.md, story-so-far.md and the end of the chapter before. Write chapters/{item}.md. Then add a paragraph
      to story-so-far.md, starting with "Chapter {item}:", on what has happened and what each character now knows.
    checks:
      - { file: "chapters/{item}.md", min_words: 2000, max_words: 3000 }
      - { file: story-so-far.md, matches: "^Chapter {item}:" }
      - judge: >-
          Chapter {item} is true to the premise, follows its part of the outline, contradicts nothing in the story so far,
          and is summarized there correctly.
        files: [outline.md, story-so-far.md, "chapters/{item}.md"]

budget: { steps: 2000, tokens: 40M, time: 12h }
