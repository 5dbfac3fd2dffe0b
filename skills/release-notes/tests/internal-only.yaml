inputs: {version: 2.10.1, changes: Bump the linter}
replies:
  entries/describe: [{data: {kind: internal, text: The linter is newer.}}]
answers: [{choose: Approve}]
expect:
  path: [entries, entries/describe, save]
  data:
    file: releases/2.10.1.md
    notes: "# 2.10.1\n\nThis release has internal changes only.\n"
    entries: [{kind: internal, text: The linter is newer.}]
