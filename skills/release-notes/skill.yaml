name: Release notes
description: >-
  Turns a list of changes into release notes, grouped by kind, and saves them once you approve.
version: 1.0.0
title: "Release notes for {{ inputs.version }}"

inputs:
  - name: version
    prompt: Which version is it?
    pattern: "^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$"
  # Not an array, whose entries are typed with commas between them: titles have commas too.
  - name: changes
    prompt: What changed? Put each commit's or pull request's title on a line of its own.
    pattern: "\\S"

steps:
  - id: entries
    type: skill
    description: Describing each change
    ref: change-entry
    for_each: >-
      {{ inputs.changes | newline_to_br | strip_newlines | split: "<br />" | where_exp: "line", "line != blank" | uniq }}
    inputs:
      change: "{{ item | strip }}"
    output: entries

  - id: save
    type: tool
    description: Saving the notes
    tool: skiller_createFile
    params:
      filePath: "releases/{{ inputs.version }}.md"
      content: |
        # {{ inputs.version }}
        {%- assign kinds = "breaking,feature,fix" | split: "," %}
        {%- assign headings = "Breaking changes,New,Fixed" | split: "," %}
        {%- assign internal = outputs.entries | where: "kind", "internal" %}
        {%- for kind in kinds %}
        {%- assign entries = outputs.entries | where: "kind", kind %}
        {%- if entries.size > 0 %}

        ## {{ headings[forloop.index0] }}
        {% for entry in entries %}
        - {{ entry.text }}
        {%- endfor %}
        {%- endif %}
        {%- endfor %}
        {%- if internal.size == outputs.entries.size %}

        This release has internal changes only.
        {%- endif %}
    approval:
      message: Changes that users would not notice are left out. Edit corrects the wording.
      editable: [content]

output:
  summary: "The notes for {{ inputs.version }} are in `{{ approvals.save.params.filePath }}`."
  data:
    file: "{{ approvals.save.params.filePath }}"
    notes: "{{ approvals.save.params.content }}"
    entries: "{{ outputs.entries }}"
  schema:
    type: object
    properties:
      file: {type: string}
      notes: {type: string}
      entries:
        type: array
        items:
          type: object
          properties: {kind: {type: string}, text: {type: string}}
          required: [kind, text]
    required: [file, notes, entries]
