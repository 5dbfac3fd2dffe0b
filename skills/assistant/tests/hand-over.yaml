skills:
  greeter:
    description: Greets someone by name.
    inputs: [{name: name}]
messages:
  - says: Start the greeter skill with the name Ada.
    replies:
      - calls: [{tool: greeter, arguments: {name: Ada}}]
      - The greeter has started.
    expect:
      started: [{skill: greeter, inputs: {name: Ada}}]
