inputs: {change: "fix: retry uploads (#12)"}
replies:
  describe: [It is a fix., {data: {kind: fix}}]
expect:
  status: failed
  that: ["error contains 'does not match output_schema'"]
