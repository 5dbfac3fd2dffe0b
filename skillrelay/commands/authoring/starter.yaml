# Prompts and messages are Liquid templates. They can read inputs and earlier steps' outputs.
description: Drafts a short note and revises it until you accept it.
version: 1.0.0

inputs:
  - name: topic
    prompt: What is the note about?

steps:
  - id: write
    type: llm
    description: Writing a draft
    message: |
      Write a note of three sentences about: {{ inputs.topic }}
      {% if outputs.draft %}
      Take a different approach from this earlier draft: {{ outputs.draft }}
      {% endif %}
    output: draft

  - id: review
    type: confirmation
    message: |
      {{ outputs.draft }}

      Is this draft good?
    options:
      - {label: Accept, action: continue}
      - {label: Try again, action: goto, goto_step: write}
      - {label: Discard, action: abort}

output:
  summary: "{{ outputs.draft }}"
