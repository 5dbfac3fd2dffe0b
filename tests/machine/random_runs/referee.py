"""Judges every event of a run: its questions, its steps, what it waits for and how it ends."""

from engine.machine import effects, events
from tests.machine.random_runs import features
from tests.machine.random_runs.rulebook import place_of, stages_of, step_ids
from tests.machine.random_runs.story import Entry
from tests.machine.random_runs.team import ADMINS, NAMES
from tests.machine.random_runs.write_referee import WriteReferee, shown_on

#: The records which show that a step has got past the approval of its start.
_BEGINNINGS = {"child_started", "prompt", "said", "step_waiting", "surveyed"}
_REQUESTERS_OWN = ("inputs", "start", "price")


class Referee:
    def __init__(self, world):
        self.world, self.steps, self.writes = world, world.library.steps, WriteReferee(world)
        self._always = [step for step in self.steps.values() if step.get("always")]

    def see(self, seat, event, before, made):
        """`event` and `before` are None at the start."""
        story = seat.story
        if isinstance(event, events.CallReturned) and not event.result.is_error:
            self._see_success(story, story.flights.get(event.effect))
        self.writes.see_report(story, event)
        if isinstance(event, events.Answered):
            assert event.question not in story.settled, "a settled question took an answer"
            if any(getattr(effect, "what", "") == "chose" for effect in made):
                self._see_answer(seat, event, made)
        elif isinstance(event, events.Retried):
            assert before.status == "failed", "a run that had not failed was retried"
            self.writes.see_retry(story)
            story.is_over = False
        elif isinstance(event, events.Cancelled):
            assert not event.force or NAMES[event.person.key] in ADMINS, "no admin forced it"
            story.is_cancelled = True
            story.is_cut_off |= event.force
        elif isinstance(event, events.SetAside):
            story.is_cut_off |= not event.cleans_up
        elif isinstance(event, events.StandingEnded):
            ended = seat, event.question
            self.writes.grants = [grant for grant in self.writes.grants if grant.card != ended]
        for effect in made:
            self._see_effect(seat, effect)
        if before and before.ended and not isinstance(event, events.Retried):
            assert seat.run.ended == before.ended, "a run that had ended has moved"
            assert not any(isinstance(effect, effects.Work) for effect in made), (
                "work after its end"
            )
        story.features |= features.of_event(event, before, made, self.steps)
        self._see_waits(seat)

    def _see_waits(self, seat):
        run, story = seat.run, seat.story
        waits = [run.question, run.awaiting, run.sleep_until, run.ended]
        assert sum(map(bool, waits)) == 1 or not (run.thread or any(waits)), "it is stuck"
        assert (run.status == "waiting") == bool(run.question), "its status is wrong"
        assert run.wake_at or not (run.question or run.sleep_until), "it is never woken"
        assert run.awaiting or not run.awaited, "it has forgotten an item"
        coming = {*seat.jobs, *(each.effect for each in (*seat.mail, *run.holds))}
        assert coming.issuperset(run.awaited), "it waits for work that nobody has"
        assert bool(run.ended) == story.is_over, "its history does not say how it stands"
        still_open = [number for number in story.cards if number not in story.settled]
        assert still_open == ([run.question.number] if run.question else []), "a card is left open"
        assert run.usage.model_calls <= story.model_calls, "a model call was charged twice"
        if run.lanes:
            step = self.steps[seat.path[-1]]
            assert len(run.awaited) <= step["parallel"], "too many items are under way"

    def _see_effect(self, seat, effect):
        story = seat.story
        if isinstance(effect, effects.Record):
            self._see_record(seat, effect)
        elif hasattr(effect, "id"):
            assert effect.id not in story.effect_ids, "two effects have one id"
            story.effect_ids.add(effect.id)
        if isinstance(effect, effects.Post):
            if effect.notice.kind == "question":
                self._see_card(seat, effect.notice.question)
            elif effect.notice.kind in ("dispatch", "say") and effect.notice.place:
                is_own = effect.notice.kind == "say" or effect.notice.is_summary
                assert story.asker.is_wanted or not is_own, "it posted elsewhere without Run"
        elif isinstance(effect, effects.Edit) and effect.card.kind == "question":
            self._see_edit(story, effect.card.question)
        elif isinstance(effect, effects.CallModel):
            story.model_calls += 1
        elif isinstance(effect, effects.Purchase):
            assert story.asker.is_wanted and story.has_bought, "it cost without Run and Buy"

    def _see_card(self, seat, card):
        story = seat.story
        assert card.number == len(story.cards) + 1, "a question is out of turn"
        story.cards[card.number] = card
        if card.settled and card.settled.how == "approved":
            story.settled[card.number] = card.settled
        if card.call:
            self.writes.see_card(story, card)
        elif card.kind == "confirmation":
            self._see_beginning(story, card.step.split("/")[-1])
        if seat.run.question == card and card.kind not in _REQUESTERS_OWN:
            assert card.step == "/".join(seat.path), "a question names another step"

    def _see_edit(self, story, card):
        if earlier := story.settled.get(card.number):
            is_about_standing = card.standing_ended_by or card.standing_lapsed
            assert is_about_standing and card.settled == earlier, "a question is settled twice"
        elif card.settled:
            story.settled[card.number] = card.settled
            if card.kind == "approval" and card.settled.how == "expired":
                for call in shown_on(card):
                    story.deeds[place_of(call.arguments)].is_rejected = True

    def _see_answer(self, seat, answer, made):
        story, name = seat.story, NAMES[answer.person.key]
        card = story.cards[answer.question]
        label, id = card.choices[answer.choice].label, (card.step or "").split("/")[-1]
        story.features |= features.of_answer(card, label, answer)
        assert self.world.now < card.expires_at, "an expired question took an answer"
        is_open = card.kind == "confirmation" and "approval" not in self.steps[id]
        if answer.in_words or answer.person.surface == "api":
            assert is_open or card.kind in ("inputs", "price")[: 2 - answer.in_words], (
                "words approved"
            )
        if card.kind in _REQUESTERS_OWN:
            assert name == story.asker.requester, f"someone else pressed {label}"
            story.asker.is_wanted |= label == "Run"
            story.has_bought |= label == "Buy"
        elif card.call:
            self.writes.see_press(seat, card, name, answer, made)
        elif card.kind == "approval" and label in ("Approve", "Edit"):
            entry = story.entries[id]
            (entry.starters if card.proposal is None else entry.endorsers).add(name)
        elif card.kind == "confirmation":
            story.entries[id].options[name] = label

    def _see_record(self, seat, record):
        story, what, id = seat.story, record.what, record.step
        if what == "step_started":
            story.entries[id] = Entry([*record.within, id], self.world.team.version)
            story.owed.discard(id)
            if id in self.steps and not self.steps[id].get("always"):
                story.owed |= self._clean_ups(id, depends_on=None)
        elif what in _BEGINNINGS:
            self._see_beginning(story, record.within[-1] if what == "child_started" else id)
        elif what == "step_completed" and id in self.steps:
            self._see_completion(story, self.steps[id])
        elif what == "step_jumped":
            self.writes.see_jump(story, record.within, id)
        elif what == "denied":
            self.writes.see_denial(story, record.detail["tool"], record.detail["arguments"])
        elif what == "ended":
            assert not story.is_over, "it ended twice"
            story.is_over = True
            assert story.is_cut_off or not story.owed, f"it did not clean up: {story.owed}"

    def _is_judged(self, entry):
        """A start and a confirmation are judged in full only if the team is as it was."""
        return entry.version == self.world.team.version

    def _see_beginning(self, story, id):
        entry = story.entries[id]
        if id in self.steps and not entry.has_begun:
            steps = [self.steps[each] for each in entry.path]
            needed = story.asker.to_start(steps) if self._is_judged(entry) else []
            for stages in needed:
                is_met = story.asker.is_met(stages, dict.fromkeys(entry.starters, 0))
                assert is_met, f"{id} began without {stages}, and has {entry.starters}"
            is_demanded = steps[-1].get("requires_approval")
            assert entry.starters or not is_demanded, f"{id} began without approval"
            story.features |= {"approval of a start"} if needed else set()
        entry.has_begun = True

    def _clean_ups(self, id, depends_on):
        """Those in the same skill as this step."""
        return {
            step["id"]
            for step in self._always
            if step["skill"] == self.steps[id]["skill"] and step.get("depends_on") == depends_on
        }

    def _see_success(self, story, flight):
        """A step that stops half-way counts as completed if any of its writes has succeeded."""
        ids = step_ids(flight.at) if flight and not flight.is_lost else []
        if not any(self.steps[id].get("always") for id in ids):
            story.owed.update(*(self._clean_ups(id, depends_on=[id]) for id in ids))

    def _see_completion(self, story, step):
        id, entry = step["id"], story.entries[step["id"]]
        story.owed |= self._clean_ups(id, depends_on=[id])
        if "run_mode" in step and step["type"] != "tool":
            assert entry.endorsers, f"the proposal of {id} counts without approval"
        if step["type"] == "confirmation" and self._is_judged(entry):
            stages = stages_of(step.get("approval"))
            assert "Stop" in entry.options.values() or any(
                story.asker.is_met(
                    stages, {n: 0 for n, its in entry.options.items() if its == label}
                )
                for label in entry.options.values()
            ), f"{id} was settled without {stages}"

    def see_end(self, seat):
        """Once nothing is under way: its outputs tell the truth, and it has undone its writes."""
        run, story = seat.run, seat.story
        assert not run.holds, "it keeps its key"
        done = {at for at, deed in story.deeds.items() if deed.has_succeeded}
        is_tidy = not (story.is_untidy or story.is_cut_off or run.status == "failed")
        for frame in (*run.frames, *(run.closing.left if run.closing else ())):
            for id, results in frame.outputs.items():
                step = self.steps.get(id, {})
                if step.get("tool") not in ("put", "nick") or "for_each" not in step:
                    continue
                pairs = zip(results, step["for_each"], strict=False)
                assert all(result in (item, None) for result, item in pairs), "results out of order"
                place = f"{frame.inputs['at']}/{id}:"
                listed = {f"{place}{result}" for result in results if result is not None}
                written = {at for at in done if at.startswith(place)}
                assert listed == written or not is_tidy, f"{id} gives {listed} for {written}"
        for step in (
            self.steps.values() if is_tidy and "failed clean-up" not in story.features else ()
        ):
            undone = step.get("metadata", {}).get("undoes")
            for at in (at for at in done if undone == step_ids(at)[-1]):
                undoing = story.deeds[at.replace(f"/{undone}:", f"/{step['id']}:")]
                assert undoing.has_succeeded or undoing.is_rejected, f"{at} was not undone"
