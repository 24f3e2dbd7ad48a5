"""The tables of the manual that are generated from the code's catalogues."""

import re
import sys
from collections import defaultdict
from itertools import groupby

from extender.commands.evict import announcer, owners
from extender.commands.serve import notices
from extender.policy.config import Config
from extender.policy.config.document import keys
from extender.policy.config.groups import OVERRIDABLE, NodeGroup
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.actions.action import EventKind
from extender.policy.relief.blockers import Reason
from extender.policy.words import sentence
from extender.runtime.rights import RIGHTS

_BLOCK = re.compile(r"(<!-- Generated: (\w+) -->\n).*?(<!-- End -->)", re.DOTALL)
# These Events have no fixed words in the code.
_OTHER_EVENTS = {
    announcer._BLOCKED: "This node is Hard, and the blockers that the Event names keep us from acting.",
    owners.STARVED: "This pod is short of CPU. The Event says why, and what its owner can do.",
    notices.KEPT_OFF: "This new pod was kept off some nodes.",
}
_PROCESSES = ("agent", "collect", "serve", "evict --dry-run", "evict")
_WRITING_VERBS = ("create", "update", "patch", "delete")


def with_current_tables(text):
    """Fills in each block between `<!-- Generated: NAME -->` and `<!-- End -->`."""
    return _BLOCK.sub(lambda block: f"{block[1]}\n{_TABLES[block[2]]()}\n\n{block[3]}", text)


def _table(headings, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def _as_code(names):
    return ", ".join(f"`{name}`" for name in names)


def _default_and_range(key):
    """The default shows the type, so only a range or a choice is added."""
    plain_types = "true or false|a string|a list of strings|a list of mappings|a mapping of strings.*"
    lead_ins = "a (whole )?number from |a duration with its unit, from |one of |a list drawn from "
    allowed = re.sub(f"^({lead_ins}|({plain_types})$)|, or null$", "", key.allowed)
    return f"`{key.default}` ({allowed})" if allowed else f"`{key.default}`"


def _keys():
    of_a_group = (key for key in keys(NodeGroup()) if "." not in key.path)
    every = [*keys(Config()), *(key._replace(path=f"nodeGroups.{key.path}") for key in of_a_group)]
    every.sort(key=lambda key: "." in key.path)
    sections = []
    for section, group in groupby(
        every, lambda key: key.path.split(".")[0] if "." in key.path else "Top level"
    ):
        rows = (
            (f"`{key.path.split('.', 1)[-1]}`", _default_and_range(key), key.description) for key in group
        )
        sections.append(f"## {section}\n\n{_table(('Key', 'Default (allowed)', 'Meaning'), rows)}")
    return "\n\n".join(sections)


def _overridable():
    return _table(("Under", "Keys"), ((f"`{name}`", _as_code(names)) for name, names in OVERRIDABLE.items()))


def _blockers():
    rows = ((f"`{reason}`", sentence(reason.meaning), sentence(reason.remedy)) for reason in Reason)
    return _table(("Blocker", "Why the pod stays", "What to do"), rows)


def event_meanings():
    """Returns the words of each Event, by its reason."""
    found = []
    for action in ACTIONS.values():
        found += [*action.words, *vars(sys.modules[type(action).__module__]).values()]
    found += vars(announcer).values()
    return {kind.reason: kind.without_names for kind in found if isinstance(kind, EventKind)} | _OTHER_EVENTS


def _events():
    return _table(("Reason", "Meaning"), ((f"`{name}`", words) for name, words in event_meanings().items()))


def _writes(rights):
    verbs = defaultdict(set)
    for right in rights:
        verbs[f"{right.plural}/{right.subresource}".removesuffix("/")].update(right.verbs)
    resources = defaultdict(list)
    for resource, allowed in verbs.items():
        if writing := ", ".join(verb for verb in _WRITING_VERBS if verb in allowed):
            resources[writing].append(resource)
    return "<br>".join(f"{writing}: {_as_code(names)}" for writing, names in resources.items())


def _rights():
    rows = [(f"The process `{name}`", _writes(RIGHTS[name])) for name in _PROCESSES]
    rows += [(f"The action `{name}`", _writes(action.writes)) for name, action in ACTIONS.items()]
    return _table(("Who", "May"), rows)


_TABLES = {
    "keys": _keys,
    "overridable": _overridable,
    "blockers": _blockers,
    "events": _events,
    "rights": _rights,
}
