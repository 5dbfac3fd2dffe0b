"""Judges each call that is asked about, denied or sent, on its own count of the votes."""

import re
from dataclasses import dataclass

from engine.machine import effects, events
from tests.machine.random_runs import features
from tests.machine.random_runs.library import REACH
from tests.machine.random_runs.rulebook import SECONDS, Case, place_of, step_ids
from tests.machine.random_runs.story import Flight


@dataclass
class Grant:
    """An approval for a while."""

    scope: tuple
    rule: dict
    voters: set
    until: float
    card: tuple


def _text(arguments):
    return repr(sorted(arguments.items()))


def _step_place(at):
    return re.sub(r"[:#][^/]*$", "", at)


def shown_on(card):
    return [card.call, *card.more_calls] if card.call else []


class WriteReferee:
    def __init__(self, world):
        self.world, self.team, self.library = world, world.team, world.library
        self.grants = []
        #: By keyed skill: the run and the frame that last wrote under its key.
        self.last_under_key = {}

    def steps_at(self, at):
        return [self.library.steps[id] for id in step_ids(at)]

    def case(self, story, tool, arguments):
        deed = story.deeds[at := place_of(arguments)]
        return Case(
            story.asker, self.steps_at(at), tool, arguments, deed.editors, deed.sendings > 0
        )

    def see_card(self, story, card):
        calls = shown_on(card)
        case, *others = (self.case(story, call.tool.name, call.arguments) for call in calls)
        assert card.step == "/".join(step["id"] for step in case.steps), "it names another step"
        if card.kind == "outcome":
            assert story.deeds[place_of(case.arguments)].was_lost, f"{case} is not in doubt"
            return
        for call in calls:
            deed = story.deeds[place_of(call.arguments)]
            deed.asked_at = deed.asked_at or self.world.now
        if card.settled:
            return
        assert not case.is_denied, f"a denied call was asked about: {case}"
        assert bool(card.doubts) == case.is_in_doubt, f"the card hides a doubt: {case}"
        assert case.editors or case.needed(), f"a needless card: {case}"
        assert all(other.matching == case.matching for other in others), "unlike calls on a card"
        if any(choice.stands for choice in card.choices):
            assert case.coverable(), f"it cannot be approved for a while: {case}"
        story.asked_under[card.number] = case.coverable()

    def see_denial(self, story, tool, arguments):
        case = self.case(story, tool, arguments)
        assert case.is_denied, f"wrongly denied: {case}"
        story.features.add("denied write" if case.is_write else "denied read")

    def see_press(self, seat, card, name, answer, made):
        """On the card of a call, once the machine has taken it."""
        story, label, calls = seat.story, card.choices[answer.choice].label, shown_on(card)
        deed = story.deeds[place_of(card.call.arguments)]
        if card.kind == "outcome":
            deed.is_spent &= label != "Run it again"
        elif label == "Edit":
            edited = self.edited(card, answer.values)
            assert not self.case(story, card.call.tool.name, edited).is_denied, "a denied edit"
            deed.votes.clear()
            deed.offers.clear()
            deed.votes[_text(edited)][name] = self.world.now
            deed.editors.append((name, bool(answer.person.groups)))
        elif label != "Edit one by one":
            for n, call in enumerate(calls, 1):
                each = story.deeds[place_of(call.arguments)]
                if label.startswith("Approve") or (answer.values or {}).get(f"call{n}") == "true":
                    each.votes[_text(call.arguments)][name] = self.world.now
                else:
                    each.is_rejected = True
            self._see_offer(seat, card, name, label, made)

    def edited(self, card, values):
        shown = card.call.arguments
        return shown | {n: v if isinstance(shown[n], str) else int(v) for n, v in values.items()}

    def _see_offer(self, seat, card, name, label, made):
        story = seat.story
        offers = story.deeds[place_of(card.call.arguments)].offers
        if " for " in label:
            seconds, rules = 3600 * int(label.split()[2]), story.asked_under[card.number]
            willing = [rule for rule in rules if SECONDS[rule["approval"]["standing"]] <= seconds]
            offers[name] = offers.get(name, []) + willing
        if offers and any(getattr(effect, "what", "") == "approved" for effect in made):
            case = self.case(story, card.call.tool.name, card.call.arguments)
            for rule in case.coverable():
                voters = {voter for voter, rules in offers.items() if rule in rules}
                until = self.world.now + SECONDS[rule["approval"]["standing"]]
                self.grants.append(Grant(case.scope, rule, voters, until, (seat, card.number)))
            offers.clear()

    def _met(self, case):
        coverable, gone = case.coverable(), self.team.gone - {case.asker.requester}
        return [
            grant.rule
            for grant in self.grants
            if grant.rule in coverable
            and grant.scope == case.scope
            and grant.until > self.world.now
            if case.asker.is_met([grant.rule["approval"]], dict.fromkeys(grant.voters - gone, 0))
        ]

    def judge(self, seat, work, token, made):
        """The machine has let a worker send this. `made` are the effects of that event."""
        story, call, now = seat.story, work.call, self.world.now
        case, at = self.case(story, call.tool.name, call.arguments), place_of(call.arguments)
        deed, asker = story.deeds[at], story.asker
        assert not case.is_denied, f"a denied call was sent: {case}"
        assert not deed.is_rejected, f"a rejected call was sent: {case}"
        assert not story.is_over, f"a call was sent after its run had ended: {case}"
        assert asker.may(case.chain, case.tool), f"run_by did not stop {case}"
        assert case.tool in REACH.get(case.chain[-1], [case.tool]), f"out of reach: {case}"
        # Where nobody else is in play, the directory is not asked about the requester.
        votes, gone = deed.votes[_text(call.arguments)], self.team.gone - {asker.requester}
        ages = {name: now - when for name, when in votes.items() if name not in gone}
        waited, met = now - (deed.asked_at or now), self._met(case)
        for stages in (needed := case.needed(met)):
            assert asker.is_met(stages, ages, waited), f"{case} lacks {stages}, and has {ages}"
        is_covered = met and not all(asker.is_met(each, ages, waited) for each in case.needed())
        story.features |= features.of_call(case, needed, is_covered)
        if not case.is_write:
            return
        if is_covered:
            assert any(isinstance(e, effects.Post) and e.notice.kind == "covered" for e in made)
            assert any(isinstance(e, effects.Record) and "standing" in e.detail for e in made)
        self._judge_order(story, case, at)
        self._judge_keys(seat, case, at)
        story.flights[work.id] = Flight(at, deed, token, dict(deed.votes))
        deed.votes.clear()
        deed.sendings, deed.is_spent, deed.has_erred = deed.sendings + 1, True, False

    def _judge_order(self, story, case, at):
        step, place = case.step, _step_place(at)
        # A clean-up's nulls cannot be told apart.
        is_null = case.arguments.get("n", 0) is None
        assert is_null or not story.deeds[at].is_spent, f"it is sent twice: {case}"
        assert place not in story.halted, f"it starts after another item has failed: {case}"
        is_clean_up = any(each.get("always") for each in case.steps)
        assert is_clean_up or not story.is_cancelled, f"it starts after Cancel: {case}"
        others = [each.at for each in story.flights.values() if not each.is_lost]
        assert all(_step_place(each) == place for each in others), f"{case} overtakes {others}"
        assert len(others) < step.get("parallel", 1), f"too many are under way: {case}"
        story.features |= {"writes in parallel"} if others else set()
        if (undone := step.get("metadata", {}).get("undoes")) and not (is_null or story.is_untidy):
            done = story.deeds[at.replace(f"/{step['id']}:", f"/{undone}:")]
            assert done.has_succeeded, f"it undoes nothing: {case}"

    def _judge_keys(self, seat, case, at):
        for depth, skill in enumerate(case.chain, 1):
            if skill not in self.library.keyed:
                continue
            frame = "/".join(at.split("/")[:depth])
            last = self.last_under_key.get(skill)
            if last and last[0] is not seat:
                assert frame not in seat.story.under_key, f"another run came between: {case}"
                under_way = [each.at for each in last[0].story.flights.values() if not each.is_lost]
                assert not any(each.startswith(last[1] + "/") for each in under_way), (
                    f"it overlaps another run with its key: {case}"
                )
            self.last_under_key[skill] = seat, frame
            seat.story.under_key.add(frame)

    def see_report(self, story, event):
        """Whatever a worker says of a write that is under way."""
        if isinstance(event, events.SetAside) and event.effect not in story.flights:
            for flight in story.flights.values():
                flight.is_lost = flight.deed.was_lost = story.is_untidy = True
        if not (flight := story.flights.get(getattr(event, "effect", None))):
            return
        deed = flight.deed
        if isinstance(event, events.CallReturned):
            del story.flights[event.effect]
            story.features |= {"late result of a write"} if flight.is_lost else set()
            if not event.result.is_error:
                deed.has_succeeded = deed.is_spent = True
                return
            deed.has_erred = True
            is_of_step = self.steps_at(flight.at)[-1]["type"] == "tool"
            if is_of_step and not deed.was_lost and story.deeds[flight.at] is deed:
                story.halted.add(_step_place(flight.at))
        elif getattr(event, "token", None) != flight.token:
            flight.is_lost = deed.was_lost = story.is_untidy = True
        elif isinstance(event, events.CallRefused):
            del story.flights[event.effect]
            deed.sendings, deed.is_spent = deed.sendings - 1, deed.has_succeeded
            deed.votes |= {} if flight.is_lost or event.why == "outdated" else flight.votes

    def see_retry(self, story):
        """It always asks again, and may repeat a write that answered with an error."""
        story.halted.clear()
        story.under_key.clear()
        for at, deed in story.deeds.items():
            deed.votes.clear()
            deed.offers.clear()
            deed.is_spent &= deed.has_succeeded or not deed.has_erred
            deed.is_rejected &= not any(step.get("always") for step in self.steps_at(at))

    def see_jump(self, story, within, target):
        """The steps from the target on may then run again."""
        depth, position = len(within), self.library.steps[target]["position"]

        def is_reset(at):
            ids = step_ids(at)
            is_here = ids[:depth] == within and len(ids) > depth
            return is_here and self.library.steps[ids[depth]]["position"] >= position

        for at in [*filter(is_reset, story.deeds)]:
            del story.deeds[at]
        story.halted = {at for at in story.halted if not is_reset(at)}
        story.under_key = {at for at in story.under_key if not is_reset(at)}
        story.is_untidy = True
