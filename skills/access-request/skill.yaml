name: Access request
description: >-
  Asks two of the group access-approvers for access to a system, and records the grant in a file.
  When the time is up it asks you before it records the revocation, unless a policy lifts that.
  Needs no model.
# In skillrelay.yaml, name the approvers, and let the revocation go ahead with nobody there:
#
#   groups: {access-approvers: [a@example.com, b@example.com, c@example.com]}
#   policies: [{tools: [skiller_replaceInFile], skills: [access-request], approval: none}]
version: 1.0.0
title: "Access to {{ inputs.system }}"

inputs:
  - name: system
    prompt: Which system do you need?
    pattern: '^.*$'  # One line.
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
  # into your skills and call your own tools here and in `revoke`, as docs/recipes/ shows.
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
        - Status: granted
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
      # It heads the card if each value comes out as one word.
      message: >-
        Grant {{ inputs.level }} access to
        {{ inputs.system | normalize_whitespace | strip | replace: " ", "-" }} for
        {{ inputs.duration | split: " " | first }} {{ inputs.duration | split: " " | last }}?
      remind_after: 4h
      timeout: 24h

  - id: hold
    type: wait
    description: Access is granted
    for: '{{ inputs.duration | remove: "s" | replace: " hour", "h" | replace: " day", "d" }}'

  # Also after Cancel, which is how to end the access early. Like any write it asks the requester,
  # who could refuse, so a real revocation needs the policy at the top of this file.
  - id: revoke
    type: tool
    description: Recording the revocation
    always: true
    depends_on: grant
    tool: skiller_replaceInFile
    params:
      filePath: "{{ approvals.grant.params.filePath }}"
      search: "- Status: granted\n- Level:"
      replace: "- Status: revoked\n- Level:"

output:
  summary: >-
    The {{ inputs.level }} access to {{ inputs.system | normalize_whitespace | strip }} that
    {{ approvals.grant.voters | map: "name" | array_to_sentence_string }} approved for
    {{ run.requester.name }} has ended after {{ inputs.duration }}. The record is
    `{{ approvals.grant.params.filePath }}`.
