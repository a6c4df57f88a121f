goal: >-
  Review the papers in papers/ on this question: {question}
  Say only what the papers say, and back each claim with an exact quotation.

workspace:
  protect: [papers, longhaul.yaml]
tools: { shell: false }

milestones:
  - id: read
    title: Read {item}
    for_each: papers/*.pdf
    parallel: 8 # no paper's note depends on another's
    instructions: >-
      Write notes/{stem}.md. Begin it with "Covered: " and what the paper adds, or with "Excluded: " and why it does
      not bear on the question. In both cases, quote the paper.
    checks:
      - { file: "notes/{stem}.md", matches: "^(Covered|Excluded): \\S.{19}" }
      - citations: { file: "notes/{stem}.md", sources: "{item}" }

  - id: review
    title: Write the review
    instructions: >-
      From the notes, write review.md, arranged by theme. Name every paper by its file. List the excluded ones at the
      end, each with its reason.
    checks: &finished
      - citations: { file: review.md, sources: papers }
      - run: for paper in papers/*.pdf; do grep -qwF -- "${paper#papers/}" review.md || { echo "$paper is not named"; exit 1; }; done

done_when: *finished

budget: { steps: 1000, tokens: 20M, time: 4h }
