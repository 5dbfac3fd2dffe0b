name: Decision log
description: Records a decision in a Markdown file, once you approve it. Needs no model.
version: 1.0.0

inputs:
  - name: title
    prompt: What is the decision's title?
  - name: decision
    prompt: What was decided, and why?

steps:
  - id: save
    type: tool
    description: Saving the decision
    tool: skiller_createFile
    params:
      # The time keeps a decision from replacing an earlier one with the same title, and 40
      # characters of any script fit in a file name.
      filePath: >-
        decisions/{{ startTime | date: "%Y-%m-%d-%H%M%S" -}}
        -{{ inputs.title | slugify | truncate: 40, "" | slugify | default: "decision" }}.md
      content: |
        # {{ inputs.title | normalize_whitespace | strip }}

        Date: {{ startTime | date: "%Y-%m-%d" }}

        {{ inputs.decision }}
    approval:
      editable: [content]
    output: saved

output:
  summary: "Recorded the decision: {{ inputs.title | normalize_whitespace | strip }}"
