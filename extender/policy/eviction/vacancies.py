"""What the ledger asks of placement."""

from extender.policy.eviction.ledger import Eviction, Ledger, evicted_from
from extender.policy.state.moves import Moves, Vacancy

# Creation times are cut to seconds, and the call was made up to this long before it was confirmed.
_CREATED_EARLY = 30.0


def vacancy_of(eviction: Eviction) -> Vacancy:
    known = eviction.replacement
    uids = (eviction.uid, known) if known else (eviction.uid,)
    return Vacancy(
        eviction.name,
        eviction.load,
        eviction.at - _CREATED_EARLY,
        uids,
        awaited=not known,
        memory=eviction.memory,
    )


def moves_of(ledger: Ledger) -> Moves:
    """Intents count, so that all is in place before the replacement is created."""
    vacancies: dict[str, list[Vacancy]] = {}
    for each in ledger.evictions:
        if each.open or each.replacement:
            vacancies.setdefault(each.workload, []).append(vacancy_of(each))
    return Moves(evicted_from(ledger), vacancies, {each.uid: each.containers for each in ledger.boosts})
