inputs: {name: Ada}
replies:
  greet: ["Hello, Ada!"]
  fact: [Ada is a palindrome.]
answers:
  - choose: Yes, tell me
expect:
  path: [greet, confirm, fact]
  summary: Ada is a palindrome.
  that: ["prompts.fact[0] contains 'the name Ada'"]
