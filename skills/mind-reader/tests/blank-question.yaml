inputs: {category: a place}
replies:
  ask:
    - data: {notes: "", question: ""}
    - data: {notes: Nothing yet., question: "Is it in Europe?"}
  guess: [{data: {guess: Paris, why: Many people think of it.}}]
answers:
  - {question: "Is it in Europe?", choose: I'm ready — guess now!}
  - choose: Stop here
expect:
  status: aborted
