"""Fetching the corpus that the main recipe trains on by default."""

import gzip
import tarfile
import zlib
from http.client import HTTPException
from pathlib import Path

from lhotse.recipes import download_librispeech

from kwsdecode.errors import InputError


def download_mini_librispeech(directory: Path) -> None:
    """After a download that was cut short, a second call fetches only the rest."""
    try:
        download_librispeech(directory, "mini_librispeech")
    except (EOFError, HTTPException, ConnectionResetError, TimeoutError) as error:
        raise InputError("the download of Mini LibriSpeech was cut short; run this again to carry on") from error
    except (tarfile.TarError, zlib.error, gzip.BadGzipFile) as error:
        for archive in directory.glob("*.tar.gz"):  # carrying on from damaged bytes would fail for ever
            archive.unlink()
        raise InputError("the download of Mini LibriSpeech arrived damaged; run this again to start it anew") from error
    except OSError as error:
        if error.filename and Path(error.filename).is_relative_to(directory):
            raise
        message = f"cannot download Mini LibriSpeech from openslr.org ({error}); give a corpus instead"
        raise InputError(message) from error
