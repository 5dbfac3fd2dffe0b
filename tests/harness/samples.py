"""Small skills that many tests need. A test that is about a skill's content writes its own."""

SAMPLES = {
    "gate": """
        name: Gate
        steps:
          - id: check
            type: confirmation
            message: Open the gate?
            output: reply
            options:
              - {label: Open, action: continue}
              - {label: Keep shut, action: abort}
        output:
          summary: The gate is open.
    """,
    "loop": """
        name: Loop
        steps:
          - id: again
            type: confirmation
            message: Once more?
            options:
              - {label: Again, action: goto, goto_step: again}
              - {label: Enough, action: continue}
    """,
    "note": """
        name: Note
        inputs:
          - {name: topic}
        steps:
          - id: write
            type: llm
            message: "Write about {{ inputs.topic }}"
            output: draft
          - id: review
            type: confirmation
            message: "Keep this? {{ outputs.draft }}"
            options:
              - {label: Keep, action: continue}
              - {label: Drop, action: abort}
          - id: polish
            type: llm
            message: "Polish {{ outputs.draft }} on {{ inputs.topic }}"
            output: polished
        output:
          summary: "{{ outputs.polished }}"
    """,
}
