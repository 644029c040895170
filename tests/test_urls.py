"""No password or token of a URL is ever shown, and different streams keep different names."""

import traceback

import pytest
from conftest import serving

from kwsdecode import InputError
from kwsdecode.audio.files import read_audio
from kwsdecode.audio.lists import find_sources
from kwsdecode.audio.source import Source
from kwsdecode.audio.urls import public_url

WITH_SECRETS = [
    "http://admin:hunter2@cam.example/live",
    "http://hunter2@cam.example/live",
    "rtsp://admin:a@hunter2@cam.example:554/live",
    "http://admin:a/hunter2@cam.example/live",
    "http://admin:a#hunter2@cam.example/live",
    "http://admin:a?hunter2@cam.example/live",
    "http://cam.example/live?user=admin&password=hunter2",
    "http://cam.example/live?password=a&hunter2",
    "http://cam.example/live?password=a#hunter2",
    "http://cam.example/live?zz=hunter2",
    "http://cam.example/live?hunter2",
    "http://cam.example/live?hunter2==",
    "http://cam.example/live?channel=1;pwd=hunter2",
    "http://cam.example?mail=a@b.example&t=hunter2",
    "http://cam.example/live?stream=rtsp://admin:hunter2@cam.example/",
    "http://cam.example/live;jsessionid=hunter2",
    "rtsp://cam.example/user=admin&password=hunter2&channel=1&stream=0.sdp",
    "rtsp://cam.example/user=admin_password=hunter2_channel=1.sdp",
    "rtsp://hunter2:1234#x@cam.example/live",
    "rtsps://cam.example:7441/hunter2Qx7bK9mZp4?enableSrtp",
    "https://cam.example/8f3a9c1d7e5bhunter2/live.m3u8",
    "http://cam.example:8080/live/ann/hunter2/4711.ts",
    "ftp://admin:hunter2@cam.example/a.wav",
    "http:/admin:hunter2@cam.example/live",
]


@pytest.mark.parametrize("url", WITH_SECRETS)
def test_a_name_holds_no_secret(url):
    name = Source.of(url).name
    assert "hunter2" not in name and "cam.example" in name
    assert public_url(name) == name


@pytest.mark.parametrize(
    "url",
    [
        "http://[::1]:8000/a@b.mp3",
        "rtsp://cam.example/live?channel=2&subtype=0",
        "http://a.example/;?station=jazz",
        "http://a.example/radio1_aac_128k_2026-03-01/8f3a9c1d7e5b4a2c9d.mp3",
        "rtsp://cam.example/h264Preview_01_main",
    ],
)
def test_a_harmless_url_is_its_own_name(url):
    assert Source.of(url).name == url


def test_streams_keep_different_names_and_a_new_token_keeps_the_old_name():
    queries = ["zz=north&token=a", "zz=south&token=a", "zz=south&token=b", "zz=north&token=a"]
    urls = [f"http://cam.example/live?{query}" for query in queries]
    assert Source.of(urls[0]).name != Source.of(urls[1]).name == Source.of(urls[2]).name
    names = [source.name for source in find_sources(urls)]
    assert len(set(names)) == 3 and names[0] == names[3]


def test_errors_and_their_tracebacks_hold_no_secret(run, tmp_path):
    with serving(lambda: [b"not audio"]) as url:
        url = url.replace("//", "//admin:hunter2@") + "?token=hunter2"
        with pytest.raises(InputError) as raised:
            read_audio(url)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    (tmp_path / "wav.scp").write_text(url)
    status, _, error = run("spot", "-k", "conference", tmp_path / "wav.scp")
    assert status == 1 and "must be an id" in error and "hunter2" not in error


@pytest.mark.parametrize("option", ["--keywords", "--lexicon", "--jobs"])
def test_a_url_in_the_wrong_place_is_not_echoed_either(run, option):
    status, _, error = run("spot", "-k", "conference", option, "http://admin:hunter2@127.0.0.1/a?key=hunter2", "a.wav")
    assert status and "127.0.0.1/a" in error and "hunter2" not in error


def test_a_port_out_of_range_is_refused_before_any_connection(monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: pytest.fail("it tried to connect"))
    with pytest.raises(InputError, match="not a valid URL"):
        read_audio("http://cam.example:99999/live")
