replies:
  greet: ["Hello, Ada!"]
answers:
  - values: {name: Ada}
  - choose: No, thanks
expect:
  status: aborted
  path: [greet, confirm]
