inputs: {change: "fix: retry uploads (#12)"}
replies:
  describe:
    - data: {kind: bugfix, text: Uploads are retried.}
    - data: {kind: fix, text: "A failed upload is now\nretried (#12)."}
expect:
  data: {kind: fix, text: "A failed upload is now retried (#12)."}
