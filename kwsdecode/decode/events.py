"""When two stretches of audio count as one spoken event."""

from typing import Any

from kwsdecode.kernels.jit import inner_kernel

Span = tuple[float, float]  # start and end, where the end is not included


@inner_kernel
def continues_event(start: float, earlier: Any) -> bool:
    """Whether a path that starts on this frame is the same event as an earlier one, by starting in its first half.

    `earlier` is a record with `start` and `end` frames. A search holds the best path of an event and reports it once.
    """
    return 2 * start <= earlier.start + earlier.end


def is_mostly_covered(span: Span, cover: Span) -> bool:
    """Whether at least half of `span` lies within `cover`."""
    start, end = span
    shared = min(end, cover[1]) - max(start, cover[0])
    return 2 * shared >= end - start
