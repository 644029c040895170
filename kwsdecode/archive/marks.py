"""An analyst's marks, as the review page exports them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kwsdecode.errors import require
from kwsdecode.storage import damage_reported, read_text

FORMAT_VERSION = 1
NEIGHBOURS = 5  # marked hits, nearest in score, that stand for an unmarked one


@dataclass(frozen=True)
class Marks:
    speech_hours: float
    scales: set[tuple[str, str]]  # of each marked keyword's raw scores
    hits: dict[str, list[tuple[float, str | None]]]  # for each keyword with marks: raw scores, and right or wrong

    @classmethod
    def load(cls, path: Path) -> "Marks":
        with damage_reported(path, "marks from the review page"):
            content = json.loads(read_text(path))
            require(content["format_version"] <= FORMAT_VERSION, f"{path}: this format needs a newer kwsdecode")
            marked = {hit["keyword"] for hit in content["hits"] if hit["mark"]}
            hits: dict[str, list[tuple[float, str | None]]] = {keyword: [] for keyword in sorted(marked)}
            for hit in (hit for hit in content["hits"] if hit["keyword"] in marked):
                require(hit["mark"] in ("right", "wrong", None), f"{path}: a mark must be right, wrong or null")
                hits[hit["keyword"]].append((float(hit["raw_score"]), hit["mark"]))
            require(bool(hits), f"{path}: no hit is marked")
            require(content["speech_hours"] > 0, f"{path}: no speech was heard")
            return cls(
                content["speech_hours"],
                {(x["keyword"], x["model"]) for x in content["hits"] if x["keyword"] in marked},
                hits,
            )

    def false_alarms(self, keyword: str) -> list[float]:
        """Raw scores. Unmarked hits count as wrong as often as their neighbours are, so marking a sample is enough."""
        ranked = sorted(self.hits.get(keyword, ()), key=lambda hit: -hit[0])
        scores, wrong = np.array([(score, mark == "wrong") for score, mark in ranked if mark]).reshape(-1, 2).T
        alarms: list[float] = []
        expected = 0.0
        for score, mark in ranked:
            expected += mark == "wrong" if mark else wrong[np.argsort(np.abs(scores - score))[:NEIGHBOURS]].mean()
            if round(expected) > len(alarms):
                alarms.append(score)
        return alarms
