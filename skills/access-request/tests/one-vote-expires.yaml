inputs: {system: Billing, level: admin, duration: 7 days, reason: To trace a refund.}
answers:
  - {choose: Approve, by: ana}
  - do: expire
expect:
  status: aborted
  writes: []
  that: ["ended == 'expired'"]
