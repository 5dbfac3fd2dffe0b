# "skillrelay test" plays this run with no model: replies go by step id, and answers in order.
inputs: {topic: the new office}
replies:
  write: [A first draft., A better draft.]
answers:
  - choose: Try again
  - choose: Accept
expect:
  path: [write, review, write, review]
  summary: A better draft.
