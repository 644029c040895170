"""The conditions in which a detector is tested and calibrated."""

from kwsdecode.simulate.surroundings import Surroundings

CONDITIONS = {
    "clean": Surroundings(),
    "noisy": Surroundings(noise_share=1, snr_db=(5, 15), reverb_share=0.25, measured_share=0),
    "telephone": Surroundings(telephone_share=1),
    "rooms": Surroundings(reverb_share=1, measured_share=1),
    "talker": Surroundings(talker_share=1, talker_db=(10, 10)),
    "fast": Surroundings(tempo=(1.3, 1.3)),
}
# All of them at random, and often several at once.
MIXED = Surroundings(
    noise_share=0.6,
    snr_db=(3, 25),
    reverb_share=0.3,
    loudspeaker_share=0.05,
    talker_share=0.12,
    talker_db=(8, 20),
    telephone_share=0.15,
    speed=(0.88, 1.14),
)
