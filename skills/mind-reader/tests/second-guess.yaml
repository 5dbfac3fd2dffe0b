inputs: {category: an animal}
replies:
  ask:
    - data: {notes: Nothing yet., question: "Does it fly?"}
    - data: {notes: It flies., question: "Does it have feathers?"}
    - data: {notes: It flies without feathers., question: "Does it bite?"}
    - data: {notes: It may bite., question: "Is it small?"}
    - data: {notes: It is no moth., question: "Is it a mammal?"}
  guess:
    - data: {guess: a moth, why: It flies without feathers.}
    - data: {guess: a bat, why: It is no moth.}
answers:
  - {question: "Does it fly?", choose: "Yes"}
  - choose: "No"
  - choose: Sometimes / Not sure
  - choose: I'm ready — guess now!
  - choose: Nope — keep asking
  - choose: I'm ready — guess now!
  - choose: Yes! 🎉 You got it
expect:
  path: [ask, answer, ask, answer, ask, answer, ask, answer, guess, verdict, ask, answer, guess, verdict]
  writes: []
  that:
    - outputs.final.guess == 'a bat'
    - prompts.ask[1] contains 'Does it fly?'
