"""Recordings added together, each from its own moment and at its own level, as Lhotse's MixedCut defines it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kwsdecode.audio import SAMPLE_RATE, as_floats
from kwsdecode.audio.blocks import BLOCK_SAMPLES, Blocks
from kwsdecode.audio.source import Source, Track

Read = Callable[[Source], Iterator[np.ndarray]]  # gives blocks of one channel at SAMPLE_RATE


def mixture_blocks(source: Source, read: Read) -> Blocks:
    """A track is open only while it sounds, so many cuts that were appended need no more memory than one."""
    gains = _gains(source.tracks, read)
    players = (_Player(track, gain, read) for track, gain in zip(source.tracks, gains, strict=True))
    waiting = deque(sorted(players, key=lambda player: player.position))
    sounding: list[_Player] = []
    length = round((source.duration or 0) * SAMPLE_RATE)
    for first in range(0, length, BLOCK_SAMPLES):
        block = np.zeros(min(BLOCK_SAMPLES, length - first), np.float32)
        while waiting and waiting[0].position < first + len(block):
            sounding.append(waiting.popleft())
        sounding = [player for player in sounding if player.add_to(block, first)]
        yield SAMPLE_RATE, block[:, None]


def _gains(tracks: Sequence[Track], read: Read) -> list[float]:
    """An SNR is relative to the track that is marked as the reference, or else to the first that has no SNR."""
    if all(track.snr is None for track in tracks):
        return [1.0] * len(tracks)
    reference = max(tracks, key=lambda track: (track.is_reference, track.snr is None))
    reference_power = _power(read(reference.source))
    gains = []
    for track in tracks:
        power = 0.0 if track.snr is None else _power(read(track.source))
        wanted_power = reference_power * 10 ** (-(track.snr or 0) / 10)
        gains.append((wanted_power / power) ** 0.5 if power and reference_power else 1.0)
    return gains


def _power(blocks: Iterator[np.ndarray]) -> float:
    energy = 0.0
    count = 0
    for block in map(as_floats, blocks):
        energy += float(block @ block)
        count += len(block)
    return energy / max(1, count)


class _Player:
    def __init__(self, track: Track, gain: float, read: Read) -> None:
        self.position = round(track.offset * SAMPLE_RATE)  # in the mixture, of this track's next sample
        self._blocks = (gain * as_floats(block) for block in read(track.source))
        self._held: np.ndarray | None = np.zeros(0, np.float32)

    def add_to(self, block: np.ndarray, first: int) -> bool:
        """Adds this track's share of a block that begins at sample `first`. Returns whether the track goes on."""
        while self._held is not None and (start := self.position - first) < len(block):
            count = min(len(self._held), len(block) - start)
            block[start : start + count] += self._held[:count]
            self.position += count
            self._held = self._held[count:] if count < len(self._held) else next(self._blocks, None)
        return self._held is not None
