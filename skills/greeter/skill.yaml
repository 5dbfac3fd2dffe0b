name: Greeter
description: Says hello, then offers a fun fact about your name.
version: 1.0.0

inputs:
  - name: name
    prompt: What is your name?

steps:
  - id: greet
    type: llm
    description: Writing a greeting
    message: |-
      Write a warm hello of one line to a person called {{ inputs.name }}.
      Reply with that line only.
    output: greeting

  - id: confirm
    type: confirmation
    description: Offering a fun fact
    message: |-
      {{ outputs.greeting }}

      Would you like a fun fact about your name?
    output: user_choice
    options:
      - { label: "Yes, tell me", action: continue }
      - { label: "No, thanks", action: abort }

  - id: fact
    type: llm
    description: Finding a fun fact
    message: |-
      Give one true, cheerful fact about the name {{ inputs.name }}, such as its origin or meaning,
      in at most two sentences. If you know none, say so and do not invent one.
    output: fun_fact

output:
  summary: "{{ outputs.fun_fact }}"
