"""The life of a resize, as pure functions. Rules are numbered as in docs/life-of-a-resize.md."""

from dataclasses import dataclass

from msgspec.structs import replace

from kube_resize_exporter.resize.container import Change, Requirement
from kube_resize_exporter.resize.episode import Episode, Resize, Stay
from kube_resize_exporter.resize.facts import (
    Adopted,
    Blocked,
    Fact,
    Finished,
    Left,
    Restarted,
    Started,
)
from kube_resize_exporter.resize.shape import Shape
from kube_resize_exporter.resize.sighting import Condition, Sighting
from kube_resize_exporter.resize.states import APPLYING, BLOCKED, PENDING, Cause, Outcome, State

_UNANSWERED = Condition(State.PROPOSED, Cause.NONE, "", since=None, generation=None)
_PRECEDENCE = list(State)

Step = tuple[Episode | None, list[Fact]]


@dataclass(frozen=True, slots=True)
class Moment:
    now: float
    gap: bool = False  # Rule 9: whatever changed, changed at some earlier time.

    def elapsed(self, since: float | None) -> float | None:
        return None if self.gap or since is None else max(self.now - since, 0)

    def past(self, *claims: float | None) -> float:
        """The earliest of the times that other clocks claim, but never one in our future."""
        return min([self.now, *(claim for claim in claims if claim is not None)])


def adopt(seen: Sighting, at: Moment) -> Step:
    """Rule 7: the first sight of a pod."""
    if seen.departure or not _shows_a_resize(seen):
        return None, []
    claims = _claimed_starts(seen)
    since = at.past(*claims)
    resize = Resize(
        changes=tuple(seen.shape.unapplied),
        generation=seen.generation,
        began=since if claims else None,
        counted=seen.generation != 1,
        answers=frozenset(condition.state for condition in seen.conditions),
    )
    stays = [
        Stay(
            condition.state,
            condition.cause,
            condition.message,
            since=since if condition.since is None else at.past(condition.since),
            timed=resize.counted and bool(claims),
        )
        for condition in seen.conditions or (_UNANSWERED,)
    ]
    return Episode(seen, since, _ordered(stays), resize), [Adopted()] if resize.counted else []


def advance(before: Shape, episode: Episode | None, seen: Sighting, at: Moment) -> Step:
    """A later sight of a pod whose shape was `before`."""
    if episode and episode.seen == seen:
        return episode, []
    if seen.departure:
        if episode is None:
            return None, []
        return None, _restarts(episode, seen, at) + close(episode, seen.departure, at)
    if changes := seen.shape.requested_since(before):
        return _on_request(before, episode, seen, changes, at)
    if episode and episode.resize:
        return _on_answer(episode, episode.resize, seen, at)
    return _mirror(episode, seen, at)


def close(episode: Episode, outcome: Outcome, at: Moment) -> list[Fact]:
    """Rules 2 and 5: the resize ends, and the pod leaves its states."""
    return _finished(episode, outcome, at) + _left(episode.stays, (), at)


def _on_request(
    before: Shape, episode: Episode | None, seen: Sighting, changes: list[Change], at: Moment
) -> Step:
    """Rules 1 and 4: the desired values changed."""
    facts: list[Fact] = []
    since = at.past(*_claimed_starts(seen)) if at.gap else at.now
    if episode and episode.resize and episode.resize.counted:
        outcome = _overtaken_as(before, seen.shape, at)
        facts += _restarts(episode, seen, at) + _finished(episode, outcome, at)
        if outcome is Outcome.REVERTED:
            lingering, left = _mirror(episode, seen, at)
            return lingering, facts + left
        if outcome is Outcome.SUPERSEDED:
            since = episode.since

    facts.append(Started(tuple(changes), seen.initiator))
    resize = Resize(
        changes=tuple(changes),
        generation=seen.generation,
        began=None if at.gap else at.now,
        leftovers=episode.seen.conditions if episode else (),
    )
    resize, blocked = _take_answers(resize, seen)
    held = episode.stays if episode else ()
    stays = _stays(held, seen.conditions or (_UNANSWERED,), at, since, timed=True)
    facts += blocked + _left(held, stays, at)
    episode = Episode(seen, since, stays, resize)
    # A resize that began and ended in a gap brings no further event.
    if at.gap and _is_complete(episode, resize, seen):
        return None, facts + close(episode, Outcome.COMPLETED, at)
    return episode, facts


def _overtaken_as(before: Shape, after: Shape, at: Moment) -> Outcome:
    if at.gap and not after.runs_like(before):
        return Outcome.UNKNOWN  # It may well have completed before the new request came.
    return Outcome.SUPERSEDED if after.unapplied else Outcome.REVERTED


def _on_answer(episode: Episode, resize: Resize, seen: Sighting, at: Moment) -> Step:
    """Rules 2, 3 and 6: the request stands, and the kubelet may have acted on it."""
    facts = _restarts(episode, seen, at)
    if _is_complete(episode, resize, seen):
        return None, facts + close(episode, Outcome.COMPLETED, at)
    resize, blocked = _take_answers(resize, seen)
    stays = _stays(episode.stays, seen.conditions, at, episode.since, timed=resize.counted)
    stays = _ordered([*stays, *_dropped_by_restart(episode, resize, seen)])
    facts += blocked + _left(episode.stays, stays, at)
    return Episode(seen, episode.since, stays, resize), facts


def _mirror(episode: Episode | None, seen: Sighting, at: Moment) -> Step:
    """Rule 8: with no resize outstanding, conditions show but nothing is counted."""
    held = episode.stays if episode else ()
    stays = _stays(held, seen.conditions, at, at.now, timed=False)
    facts = _left(held, stays, at)
    if not stays:
        return None, facts
    since = episode.since if episode else min(stay.since for stay in stays)
    return Episode(seen, since, stays, resize=None), facts


def _shows_a_resize(seen: Sighting) -> bool:
    if seen.conditions or not seen.shape.admitted:
        return True
    # Allocated limits are not published, so only this shows an unanswered change of limits.
    return (
        seen.initiator is not None
        and _is_older(seen.observed_generation, seen.generation)
        and any(change.requirement is Requirement.LIMITS for change in seen.shape.unapplied)
    )


def _claimed_starts(seen: Sighting) -> list[float]:
    claims = (seen.requested_at, *(condition.since for condition in seen.conditions))
    return [claim for claim in claims if claim is not None]


def _is_older(generation: int | None, than: int | None) -> bool:
    return generation is not None and than is not None and generation < than


def _is_complete(episode: Episode, resize: Resize, seen: Sighting) -> bool:
    if seen.conditions or not seen.shape.admitted:
        return False
    if _is_older(seen.observed_generation, resize.generation):
        return False
    if not seen.shape.unapplied:
        return True
    # A runtime can alter values for good, so we take the kubelet's word that it is done.
    observed = seen.observed_generation is not None and resize.generation is not None
    return (observed or bool(resize.answers & APPLYING)) and not episode.states & PENDING


def _take_answers(resize: Resize, seen: Sighting) -> tuple[Resize, list[Fact]]:
    """Rule 6: each way of being blocked counts once, and a leftover condition not at all."""
    leftovers = tuple(c for c in seen.conditions if _is_leftover(c, resize))
    new = [c for c in seen.conditions if c not in leftovers and c.state not in resize.answers]
    facts: list[Fact] = [
        Blocked(c.state, c.cause, c.message) for c in new if c.state in BLOCKED and resize.counted
    ]
    answers = resize.answers | {condition.state for condition in new}
    return replace(resize, leftovers=leftovers, answers=answers), facts


def _is_leftover(condition: Condition, resize: Resize) -> bool:
    if condition.generation is not None and resize.generation is not None:
        return condition.generation < resize.generation
    return any(
        (old.state, old.message, old.since) == (condition.state, condition.message, condition.since)
        for old in resize.leftovers
    )


def _dropped_by_restart(episode: Episode, resize: Resize, seen: Sighting) -> list[Stay]:
    """Rule 3: the states that hold although their conditions vanished."""
    if not seen.conditions:
        return list(episode.stays)
    # While an older request is being applied, only the newer one's condition vanishes.
    still_waiting = (
        episode.states & APPLYING
        and not seen.shape.admitted
        and not any(condition.state in PENDING for condition in seen.conditions)
    )
    return [s for s in episode.stays if still_waiting and s.state in PENDING & resize.answers]


def _stays(
    held: tuple[Stay, ...],
    conditions: tuple[Condition, ...],
    at: Moment,
    requested: float,
    *,
    timed: bool,
) -> tuple[Stay, ...]:
    """A state's time survives a new request or cause, and resets only when the state is left."""
    earlier = {stay.state: stay for stay in held}

    def stay(condition: Condition) -> Stay:
        state, cause, message = condition.state, condition.cause, condition.message
        if state in earlier:
            return replace(earlier[state], cause=cause, message=message)
        if not at.gap:
            return Stay(state, cause, message, at.now, timed)
        claim = requested if state is State.PROPOSED and not held else condition.since
        return Stay(state, cause, message, at.past(claim), timed=False)

    return _ordered([stay(condition) for condition in conditions])


def _ordered(stays: list[Stay]) -> tuple[Stay, ...]:
    return tuple(sorted(stays, key=lambda stay: _PRECEDENCE.index(stay.state)))


def _left(held: tuple[Stay, ...], stays: tuple[Stay, ...], at: Moment) -> list[Fact]:
    remaining = {stay.state for stay in stays}
    return [
        Left(stay.state, seconds)
        for stay in held
        if stay.timed
        and stay.state not in remaining
        and (seconds := at.elapsed(stay.since)) is not None
    ]


def _finished(episode: Episode, outcome: Outcome, at: Moment) -> list[Fact]:
    resize, last = episode.resize, episode.stays[0]
    if resize is None or not resize.counted:
        return []
    return [Finished(outcome, at.elapsed(resize.began), last.state, last.cause, resize.changes)]


def _restarts(episode: Episode, seen: Sighting, at: Moment) -> list[Fact]:
    """A restart in a gap may have come after the resize ended, so it is not counted."""
    count = seen.restarts - episode.seen.restarts
    during_resize = episode.resize is not None and episode.resize.counted and not at.gap
    return [Restarted(count)] if during_resize and count > 0 else []
