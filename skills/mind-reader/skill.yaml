name: Mind reader
description: Think of something, and I will work out what it is from your answers.
version: 1.0.0

inputs:
  - name: category
    prompt: Think of something and keep it to yourself. What kind of thing is it?
    required: false
    default: anything
    enum: [anything, an animal, an object, a famous person, a place]

steps:
  - id: ask
    type: llm
    description: Choosing a question
    file: steps/01-ask.md
    output_schema:
      type: object
      properties:
        notes: {type: string}
        question: {type: string, minLength: 1}
      required: [notes, question]
    retry_policy: {max_attempts: 3}
    output: turn

  - id: answer
    type: confirmation
    description: Your answer
    message: "{{ outputs.turn.question }}"
    output: reply
    options:
      - { label: "Yes", action: goto, goto_step: ask }
      - { label: "No", action: goto, goto_step: ask }
      - { label: Sometimes / Not sure, action: goto, goto_step: ask }
      - { label: "I'm ready — guess now!", action: goto, goto_step: guess }

  - id: guess
    type: llm
    description: Making a guess
    file: steps/03-guess.md
    output_schema:
      type: object
      properties:
        guess: {type: string, minLength: 1}
        why: {type: string}
      required: [guess, why]
    retry_policy: {max_attempts: 3}
    output: final

  - id: verdict
    type: confirmation
    description: Right or wrong?
    message: |-
      Is it **{{ outputs.final.guess }}**?

      {{ outputs.final.why }}
    output: result
    options:
      - { label: "Yes! 🎉 You got it", action: continue }
      - { label: Nope — keep asking, action: goto, goto_step: ask }
      - { label: Stop here, action: abort }

output:
  summary: Got it! Thanks for playing. Think of something harder and try me again.
