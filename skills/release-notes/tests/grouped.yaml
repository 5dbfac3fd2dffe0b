inputs:
  version: 2.10
  changes: |
    fix: retry uploads, twice (#12)
    Bump the linter

    Drop Python 3.10
    Add dark mode
    Add dark mode
replies:
  entries/describe:
    - data: {kind: fix, text: "A failed upload is retried (#12)."}
    - data: {kind: internal, text: The linter is newer.}
    - data: {kind: breaking, text: Python 3.10 is no longer supported.}
    - data: {kind: feature, text: There is a dark mode.}
answers: [{choose: Approve}]
expect:
  writes:
    - tool: skiller_createFile
      arguments:
        filePath: releases/2.10.md
        content: |
          # 2.10

          ## Breaking changes

          - Python 3.10 is no longer supported.

          ## New

          - There is a dark mode.

          ## Fixed

          - A failed upload is retried (#12).
  that:
    - data.entries.size == 4
    - prompts['entries/describe'][0] contains 'retry uploads, twice'
