inputs: {incident: Checkout outage, thread: "12:00 Checkout is down. 12:20 Rolled back."}
replies:
  draft: [Checkout was down.]
answers:
  - choose: Reject
expect:
  summary: The draft was not saved.
  writes: []
