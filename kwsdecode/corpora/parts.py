"""Dividing speakers or words into parts by a hash of their names, which gives the same parts on every machine."""

import zlib
from collections.abc import Iterable, Mapping

PARTS = ("train", "dev", "test")


def position(name: str) -> float:
    """A number from 0 to 1 that depends on the name alone."""
    return zlib.crc32(name.encode()) / 2**32


def part_at(place: float, limits: Mapping[str, float]) -> str:
    """The first part whose limit is above `place`. The limits rise to 1."""
    return next(part for part, limit in limits.items() if place < limit)


def divide(names: Iterable[str], limits: Mapping[str, float]) -> dict[str, str]:
    """Each name's part, by its rank among the positions, so that the shares hold even for a few names."""
    ranked = sorted(set(names), key=lambda name: (position(name), name))
    return {name: part_at((rank + 0.5) / len(ranked), limits) for rank, name in enumerate(ranked)}
