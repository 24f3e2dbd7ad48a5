import re

from extender.policy.config import Config
from extender.policy.config.document import keys
from extender.policy.eviction.blockers import Reason
from extender.policy.eviction.remedies import REMEDIES


def test_every_blocker_has_a_remedy_and_the_keys_that_they_name_exist():
    assert REMEDIES.keys() == set(Reason)
    named = set(re.findall(r"\b(?:eviction|load|placement)(?:\.\w+)+", " ".join(REMEDIES.values())))
    assert named
    assert named <= {key.path for key in keys(Config())}
