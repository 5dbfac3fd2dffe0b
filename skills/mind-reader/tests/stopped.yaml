inputs: {category: a place}
replies:
  ask: [{data: {notes: Nothing yet., question: "Is it in Europe?"}}]
  guess: [{data: {guess: Paris, why: Many people think of it.}}]
answers:
  - choose: I'm ready — guess now!
  - choose: Stop here
expect:
  status: aborted
  path: [ask, answer, guess, verdict]
