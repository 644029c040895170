"""Spot typed or enrolled keywords in speech."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kwsdecode.errors import InputError

if TYPE_CHECKING:
    from kwsdecode.decode.spotter import Detection, Spotter
    from kwsdecode.enrolment.enrolment import Enrolment
    from kwsdecode.runtime.bundle import Model
    from kwsdecode.voices.diariser import Diariser
    from kwsdecode.voices.front_end import FrontEnd
    from kwsdecode.voices.spotter import VoiceSpotter
    from kwsdecode.voices.voice import Voice

__all__ = ["Detection", "Diariser", "Enrolment", "FrontEnd", "InputError", "Model", "Spotter", "Voice", "VoiceSpotter"]
_MODULES = {"Detection": "decode.spotter", "Spotter": "decode.spotter", "Model": "runtime.bundle"}
_MODULES |= {"Enrolment": "enrolment.enrolment", "Voice": "voices.voice", "VoiceSpotter": "voices.spotter"}
_MODULES |= {"FrontEnd": "voices.front_end", "Diariser": "voices.diariser"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line need not load Numba to print its help."""
    if name not in _MODULES:
        raise AttributeError(f"module 'kwsdecode' has no attribute '{name}'")
    return getattr(import_module(f"kwsdecode.{_MODULES[name]}"), name)
