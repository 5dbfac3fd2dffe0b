name: Access request
description: >-
  Asks two approvers, not you, for access to a system, and records the grant in a file. Needs no
  model. First name the approvers in skillrelay.yaml, as in
  "groups: {access-approvers: [a@example.com, b@example.com, c@example.com]}".
version: 1.0.0
title: "Access to {{ inputs.system }}"

inputs:
  - name: system
    prompt: Which system do you need?
  - name: level
    prompt: What level of access?
    enum: [read, write, admin]
    default: read
  - name: duration
    prompt: For how long?
    enum: [4 hours, 1 day, 7 days, 30 days]
    default: 1 day
  - name: reason
    prompt: What do you need it for? The approvers read this.

steps:
  # This records the grant and changes no permission. To grant the access too, copy this folder
  # into your skills and call your own tool here, under the same approval.
  - id: grant
    type: tool
    description: Recording the grant
    tool: skiller_createFile
    params:
      filePath: >-
        access/{{ startTime | date: "%Y-%m-%d" -}}
        -{{ inputs.system | slugify | truncate: 40, "" | slugify | default: "system" -}}
        -{{ run.id }}.md
      # The approvers see this text before they vote, so it cannot name them. The audit log does.
      content: |
        # Access to {{ inputs.system | normalize_whitespace | strip }}

        - For: {{ run.requester.name | normalize_whitespace }} ({{ run.surface }}:{{ run.requester.id }})
        - Level: {{ inputs.level }}
        - Duration: {{ inputs.duration }}, from approval
        - Requested: {{ startTime | date: "%Y-%m-%d %H:%M" }} UTC
        - Approvers and time of approval: `skillrelay audit --run {{ run.id }}`

        ## Reason

        {{ inputs.reason }}
    approval:
      approvers: [access-approvers]
      quorum: 2
      allow_self: false
      message: "{{ inputs.level | capitalize }} access for {{ inputs.duration }}: {{ inputs.reason }}"
      remind_after: 4h
      timeout: 24h

output:
  summary: >-
    {{ approvals.grant.voters | map: "name" | array_to_sentence_string }} approved
    {{ inputs.level }} access to {{ inputs.system | normalize_whitespace | strip }} for
    {{ run.requester.name }}, for {{ inputs.duration }}. The record is
    `{{ approvals.grant.params.filePath }}`.
