# What the sample cards are drawn from. These are never offered or run for real.
refund:
  name: Refund
  description: Refunds an order, once two people from finance agree.
  steps:
    - id: pay
      type: tool
      description: Paying the refund
      tool: shop_refund
      impact_level: high
      params:
        order: 1182
        amount: 240
        currency: EUR
        receipt: "https://shop.example.com/orders/1182/receipts/7f3a9c2e41b84d0fa6c5e19b7d2038aa?account=DE89370400440532013000&notify=false"
        note: >-
          The parcel came eleven days late, with two of its three boxes open. The customer has sent
          photographs, and wants the money back rather than a replacement.
        lines: [{ sku: LAMP-04, quantity: 2 }, { sku: SHADE-11, quantity: 1 }]
      approval:
        approvers: [rhea, omar, lin]
        quorum: 2
        message: Refund 240 EUR on order 1182?
        editable: [amount, note]
        timeout: 4h
        remind_after: 1h
  output: { summary: "Order 1182 is refunded: **240 EUR**." }

notes:
  name: Notes
  description: Saves a note in the workspace.
  inputs: [{ name: path }, { name: text }]
  steps:
    - id: save
      type: tool
      description: Saving the note
      tool: skiller_createFile
      params: { filePath: "{{ inputs.path }}", content: "{{ inputs.text }}" }
      approval: { editable: [content] }

access:
  name: Access
  description: Adds people to a group.
  steps:
    - id: grant
      type: tool
      description: Adding them to the group
      tool: directory_addMember
      for_each: [ana, bo, chidi]
      params: { group: on-call, user: "{{ item }}" }
    - id: hold
      type: wait
      for: 8h
    - id: revoke
      type: tool
      description: Emptying the group
      tool: directory_clearGroup
      always: true
      depends_on: grant
      params: { group: on-call }

release:
  name: Release
  description: Drafts a release's notes, and asks whether to ship it.
  inputs:
    - { name: version, prompt: "Which version?", pattern: '^\d+\.\d+$' }
    - { name: changes, prompt: "What has changed? One change a line." }
    - { name: channel, prompt: "Which channel?", enum: [stable, beta], default: stable }
    - { name: regions, type: array, prompt: "Which regions?", enum: [eu, us, asia] }
    - { name: share, type: number, prompt: "For what percentage of users?", required: false }
    - { name: announce, type: boolean, prompt: "Announce it?", default: true }
  steps:
    - { id: draft, type: llm, description: Drafting the notes, message: Draft them., output: notes }
    - id: ship
      type: confirmation
      message: "Ship **{{ inputs.version }}** with these notes?"
      options:
        - { label: Ship it, action: continue }
        - label: Ship it to the beta channel first, and to everyone else once a full day has passed without an alert
          action: continue
        - { label: Do not ship, action: abort }

helpdesk:
  name: Helpdesk
  description: Answers questions about the shop.
  conversational: true
  inputs: [{ name: words }]
  steps: [{ id: reply, type: llm, message: "{{ inputs.words }}" }]

credit:
  name: Credit
  description: Credits the orders that came late.
  steps:
    - { id: first, type: tool, tool: shop_credit, params: { order: 1182, amount: 20 } }
    - { id: second, type: tool, tool: shop_credit, params: { order: 1190, amount: 35 } }

voucher:
  name: Voucher
  description: Credits an order with a voucher.
  steps: [{ id: give, type: tool, tool: shop_credit, params: { order: 1182, voucher: WINTER } }]

page:
  name: Page
  description: Adds a page to the wiki.
  steps: [{ id: add, type: tool, tool: wiki_addPage, params: { title: On-call rota } }]
