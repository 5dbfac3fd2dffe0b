inputs: {version: 2.10.1, changes: Add dark mode}
replies:
  entries/describe: [{fail: The model is overloaded.}, {fail: The model is overloaded.}]
expect: {status: failed, writes: []}
