inputs: {system: Billing, level: read, duration: 1 day, reason: To trace a refund.}
groups:
  access-approvers: [me, ana, bo]
tools:
  revoke: [Replaced.]
answers:
  - {choose: Approve, refused: your own request}
  - {choose: Approve, by: cy, refused: Only access-approvers}
  - {choose: Approve, by: ana}
  - {choose: Approve, by: bo}
  - {choose: Approve}
expect:
  writes: [skiller_createFile, skiller_replaceInFile]
  path: [grant, hold, revoke]
  that:
    - summary contains 'Billing that ana and bo approved'
    - writes[0].arguments.content contains 'To trace a refund.'
