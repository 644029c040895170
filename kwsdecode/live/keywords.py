"""A running program's keywords, which follow their files."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

from kwsdecode.decode.spotter import Spotter
from kwsdecode.lang.text import split_words
from kwsdecode.live.history import remember
from kwsdecode.storage import size_and_time

POLL_SECONDS = 0.5
REMEMBERED_LISTS = 32
log = logging.getLogger(__name__)


class Keywords:
    """`spotter` is the detector for the keywords as they are now. `remake` gives None if the files hold none."""

    def __init__(self, spotter: Spotter, remake: Callable[[], Spotter | None], files: Sequence[Path]) -> None:
        self._remake = remake
        self._files = files
        self._read = self._seen = self._states()
        self._ever_listed: set[str] = set()
        self._remembered_files: Sequence[Path] = ()
        self._use(spotter, spotter.names)

    def remember_across_restarts(self, keyword_files: Sequence[Path]) -> None:
        """Keywords that earlier runs had with these files, and that are gone now, count as deleted."""
        self._remembered_files = keyword_files
        self._note_listed()

    def _note_listed(self) -> None:
        self._ever_listed.update(self._by_words)
        for file in self._remembered_files:
            self._ever_listed.update(map(_plain, remember(file, self.names)))

    def _use(self, spotter: Spotter, names: list[str]) -> None:
        self.names = names
        self._by_words = {_plain(name): name for name in reversed(names)}
        self._note_listed()
        # Returns the detector for some of these keywords, or for others.
        self.chosen: Callable[[tuple[str, ...]], Spotter] = lru_cache(REMEMBERED_LISTS)(partial(_only, spotter))
        self.spotter = spotter

    def meant_by(self, asked: Iterable[str]) -> dict[str, str]:
        """For each keyword that a client's names stand for, the name that the client used.

        Case, underscores and punctuation do not matter. A keyword that was deleted from its file is left out.
        """
        meant: dict[str, str] = {}
        for name in asked:
            keyword = name if name in self.names else self._by_words.get(_plain(name))
            if keyword is None and _plain(name) in self._ever_listed:
                log.info("not listening for %a, which is no longer among the keywords", name)
            else:
                meant.setdefault(keyword or name, name)
        return meant

    def refresh(self) -> None:
        """Read the files again if they have changed and are now at rest. If one is bad, the keywords stay."""
        before = self._seen
        self._seen = self._states()
        if self._seen != before or self._seen == self._read:
            return
        self._read = self._seen
        try:
            spotter = self._remake()
        except Exception as error:  # whatever a file holds, it must not end a program that others rely on
            log.error("%s; the keywords stay as they were", error)
            return
        self._use(spotter or _only(self.spotter, ()), spotter.names if spotter else [])
        log.info("now listening for %d keywords", len(self.names))

    def _states(self) -> list[tuple[int, int]]:
        return list(map(size_and_time, self._files))


def _plain(name: str) -> str:
    return " ".join(split_words(name)) or name


def _only(spotter: Spotter, keywords: tuple[str, ...]) -> Spotter:
    if keywords:
        return spotter.with_keywords(keywords)
    deaf = spotter.clone()  # a Spotter must have keywords, so it gets thresholds that nothing reaches
    deaf.set_thresholds([math.inf] * len(deaf.names))
    return deaf
