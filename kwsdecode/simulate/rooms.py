"""Simulated rooms, each heard from three distances."""

from pathlib import Path

import numpy as np
import pyroomacoustics

from kwsdecode.audio import SAMPLE_RATE
from kwsdecode.audio.files import find_audio, read_audio
from kwsdecode.simulate.impulses import from_arrival
from kwsdecode.simulate.noise import NoiseBank
from kwsdecode.simulate.surroundings import Surroundings, surround

DISTANCES = {"0.25 m": 0.25, "1 m": 1.0, "3 m": 3.0}
RESPONSE_SAMPLES = 9600
SIZES = ((4, 3.5, 2.4), (8, 6, 3.2))
RT60_SECONDS = (0.2, 0.7)
MAX_ORDER = 30
WALL_METRES = 0.3
ROOMS_FILE = "rooms.npz"


def write_rooms(counts: dict[str, int], directory: Path) -> None:
    """For each part, responses [rooms, distances, samples]. A room's response at 1 m has an energy of 1."""
    rng = np.random.default_rng(0)
    rooms: dict = {part: np.array([_room(rng) for _ in range(count)], np.float32) for part, count in counts.items()}
    np.savez(directory / ROOMS_FILE, **rooms)


def read_rooms(directory: Path, part: str) -> np.ndarray:
    with np.load(directory / ROOMS_FILE) as rooms:
        return rooms[part]


def _room(rng: np.random.Generator) -> np.ndarray:
    size = rng.uniform(*SIZES)
    absorption, order = pyroomacoustics.inverse_sabine(rng.uniform(*RT60_SECONDS), size)
    materials = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, SAMPLE_RATE, materials=materials, max_order=min(order, MAX_ORDER))
    while True:
        talker = rng.uniform((0, 0, 1.1), (*size[:2], 1.7))
        toward = rng.normal(0, (1, 1, 0.15))
        microphones = talker + np.outer(list(DISTANCES.values()), toward / np.linalg.norm(toward))
        places = np.vstack([talker, microphones])
        if (places > WALL_METRES).all() and (places < size - WALL_METRES).all():
            break
    room.add_source(talker).add_microphone_array(microphones.T).compute_rir()
    delay = pyroomacoustics.constants.get("frac_delay_length") // 2
    arrivals = (int(metres / room.c * SAMPLE_RATE) + delay for metres in DISTANCES.values())
    by_distance = zip(room.rir, arrivals, strict=True)
    responses = np.array([from_arrival(heard[0], arrival, RESPONSE_SAMPLES) for heard, arrival in by_distance])
    return responses / np.linalg.norm(responses[1])


def measured_responses(folder: Path) -> np.ndarray:
    """[rooms, samples], each with an energy of 1."""
    recorded = map(read_audio, find_audio([folder]))
    responses = np.array([from_arrival(x, int(np.abs(x).argmax()), RESPONSE_SAMPLES) for x in recorded])
    return responses / np.linalg.norm(responses, axis=1, keepdims=True)


def heard_in(
    speech: np.ndarray, room: np.ndarray | None, noise: NoiseBank, snr_db: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """`surround`, with noise for certain and every ratio in `snr_db` as likely. The ratio is that at 1 m."""
    snr = rng.uniform(*snr_db)
    return surround(speech, noise, Surroundings(noise_share=1, snr_db=(snr, snr)), rng, room)
