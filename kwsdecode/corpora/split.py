"""Hold speakers out of training."""

from pathlib import Path

from lhotse import CutSet

from kwsdecode.corpora import parts
from kwsdecode.corpora.readers import read_corpus
from kwsdecode.errors import InputError

PARTS = ("train", "dev")


def prepare_manifests(sources: list[Path], dev_share: float, directory: Path, allow_commands: bool = False) -> None:
    """Write train.jsonl.gz and dev.jsonl.gz. A speaker's part depends on a hash of the name, not on other corpora."""
    every_cut = (cut for source in sources for cut in read_corpus(source, allow_commands))
    cuts = {(cut.id, cut.supervisions[0].text): cut for cut in every_cut}
    if len({name for name, _ in cuts}) < len(cuts):  # different corpora may use the same names
        cuts = {key: cut.with_id(f"{cut.id}-{index}") for index, (key, cut) in enumerate(cuts.items())}
    speakers = {cut.id: cut.supervisions[0].speaker or cut.id for cut in cuts.values()}
    position = {speaker: parts.position(speaker) for speaker in speakers.values()}
    if dev_share and len(position) < 2:
        raise InputError("the corpus has only one speaker, so none can be held out for testing")
    ranked = sorted(position, key=position.__getitem__)
    held_out = {ranked[0], *(s for s in ranked[:-1] if position[s] < dev_share)} if dev_share else set()
    for part in PARTS:
        chosen = [cut for cut in cuts.values() if (speakers[cut.id] in held_out) == (part == "dev")]
        if chosen:
            CutSet.from_cuts(chosen).to_file(directory / f"{part}.jsonl.gz")
