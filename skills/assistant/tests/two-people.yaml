# The thread and its file reach the model, and a tool's result stays with whoever asked.
live: false
toolbox:
  tracker_search: {read_only: true, description: Searches the tickets.}
  tracker_create_issue: {description: Opens a ticket.}
groups: {sre: [bo, cy]}
policies:
  - {tools: [tracker_create_issue], run_by: [sre], approval: {approvers: [sre], quorum: 2}}
messages:
  - from: bo
    aside: The VPN keeps dropping.
    attachments: {vpn.log: handshake timed out}
  - from: ana
    says: Is there a ticket for this?
    replies:
      - calls: [{tool: tracker_search, arguments: {query: VPN}}]
      - There is no open one.
    tools: ["OPS-7, closed in May"]
    expect:
      reply: There is no open one.
      shown: [The VPN keeps dropping., handshake timed out, OPS-7]
      offered: [tracker_search]
      not_offered: [tracker_create_issue]
      writes: []
  - from: bo
    says: Then open one.
    replies:
      - calls: [{tool: tracker_create_issue, arguments: {title: The VPN drops}}]
      - I opened OPS-12.
    answers: [{choose: Approve}, {choose: Approve, by: cy}]
    tools: [OPS-12]
    expect:
      shown: [Is there a ticket for this?, There is no open one.]
      not_shown: [OPS-7]
      writes: [{tool: tracker_create_issue, arguments: {title: The VPN drops}}]
