const person = document.querySelector("#person");
const playground = document.querySelector("iframe");

// No click may overtake the choice of who makes it.
person.addEventListener("change", async () => {
  playground.inert = true;
  const answer = await fetch("/acting-as", { method: "POST", body: person.value }).catch(() => null);
  playground.inert = !answer?.ok;
  if (!answer?.ok) {
    document.querySelector("[role=status]").textContent = "It has stopped. Run make playground again.";
  }
});
