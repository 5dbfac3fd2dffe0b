name: Postmortem
description: >-
  Drafts a blameless postmortem from an incident's thread. Anyone there can send it back with
  Revise, and your Approve writes the file.
version: 1.0.0
title: "Postmortem: {{ inputs.incident }}"

inputs:
  - name: incident
    prompt: What should the incident be called?
  - name: thread
    from: thread
    description: What happened? Paste the incident's messages or your notes.

steps:
  - id: draft
    type: llm
    description: Drafting the postmortem
    # Reject comes back here too, but only Revise brings a reason.
    when: approvals.save.decision != "rejected" or approvals.save.reason
    output: draft

  - id: save
    type: tool
    description: Saving the postmortem
    requires: [draft]
    tool: skiller_createFile
    params:
      filePath: >-
        postmortems/{{ startTime | date: "%Y-%m-%d-%H%M%S" -}}
        -{{ inputs.incident | slugify | truncate: 40, "" | slugify | default: "incident" }}.md
      content: |
        {{ outputs.draft | strip }}
    approval:
      # Anyone may send it back. A skill cannot let just anyone write, so the requester approves.
      approvers: [anyone]
      message: Revise sends the draft back with your reason. Reject drops it.
      editable: [content]
      on_reject: { action: goto, goto_step: draft }

output:
  summary: >-
    {% if approvals.save.decision == "approved" %}The postmortem is in
    `{{ approvals.save.params.filePath }}`.{% else %}The draft was not saved.{% endif %}
