messages:
  - says: Our release is called Juniper.
    replies: [Noted.]
  - says: What is our release called?
    replies: [It is called Juniper.]
    expect:
      shown: [You are a team's assistant, Our release is called Juniper.]
      that: ["reply contains 'Juniper'"]
