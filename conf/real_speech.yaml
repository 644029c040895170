# What both passes of the bundled model hear in training, besides noise: radio, calls and rooms with other people in them.
augment:
  noise_share: 0.75
  noise_clips: 100
  reverb_share: 0.4
  loudspeaker_share: 0.1
  talker_share: 0.22
  telephone_share: 0.2
  gated_share: 0.1
  tempo: [0.68, 1.35]
  phrase_share: 0.45
