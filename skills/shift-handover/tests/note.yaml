messages:
  - from: bo
    aside: I silenced the disk alert on db-2 until Friday.
  - from: bo
    says: I am handing the on-call shift to Ana.
    replies:
      - calls: [{tool: read_skill_file, arguments: {path: references/note.md}}]
      - "**To undo later**: the disk alert on db-2 is silenced until Friday. Which Friday?"
    expect:
      shown: [You help someone hand their work, disk alert on db-2, the most costly first]
      that: ["reply contains 'db-2'"]
      writes: []
