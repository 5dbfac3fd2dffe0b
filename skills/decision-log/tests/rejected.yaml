inputs: {title: Use Redis, decision: It is durable.}
answers: [{choose: Reject}]
expect: {status: aborted, writes: []}
