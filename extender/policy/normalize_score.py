"""kube-scheduler's DefaultNormalizeScore."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def default_normalize_score(max_priority: int, reverse: bool, scores: ArrayLike) -> NDArray[np.int64]:
    """Scale non-negative integers so that the largest becomes `max_priority`, or 0 when reversed."""
    scaled = np.array(scores, dtype=np.int64)
    highest = scaled[scaled.argmax()] if len(scaled) else 0
    if highest:
        scaled = scaled * max_priority // highest
    return max_priority - scaled if reverse else scaled
