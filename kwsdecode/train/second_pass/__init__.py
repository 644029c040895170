"""The bundled second pass: a pretrained encoder, fine-tuned to give phones for a short window of audio."""
