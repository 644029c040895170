"""The review page, opened from a file in Chromium and in Firefox."""

import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from conftest import ROOT, spot, wait_until
from made_up_hits import WORD, write_hits
from playwright.sync_api import Error, expect, sync_playwright

from kwsdecode import Spotter
from kwsdecode.archive.marks import Marks

pytestmark = pytest.mark.browser

HOSTILE = "<img src=x onerror=alert(1)><!--<script>{{data}}"
ZONE = "America/St_Johns"  # half an hour off the hour, and its clocks go forward on 8 March 2026
NINE = datetime(2026, 3, 1, 9, tzinfo=ZoneInfo(ZONE)).timestamp()
PROGRAMS = {"chromium": ("chromium", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
# This channel drives an ordinary Firefox. Playwright loses track of a page that Back takes from the cache.
FIREFOX = {"channel": "moz-firefox", "firefox_user_prefs": {"browser.sessionhistory.max_total_viewers": 0}}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module", autouse=True)
def time_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", ZONE)
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, time_zone, tmp_path_factory):
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)):
        pytest.skip(f"needs {request.param}")
    downloads = tmp_path_factory.mktemp("downloads")
    with sync_playwright() as playwright:
        options = {"executable_path": program, "downloads_path": downloads}
        launched = playwright[request.param].launch(**options, **(FIREFOX if request.param == "firefox" else {}))
        launched.downloads = downloads
        try:
            launched.new_context().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip("this Playwright needs a newer Firefox; install the version in constraints.txt")
        yield launched
        launched.close()


@pytest.fixture
def context(browser, tmp_path, monkeypatch):
    """A browser profile of its own. No page in it may have an error, open a dialog or use the network."""
    monkeypatch.chdir(tmp_path)
    context = browser.new_context()
    trouble = []
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: trouble.append(dialog.message))
    context.on("request", lambda request: request.url.startswith(("file:", "blob:")) or trouble.append(request.url))
    yield context
    context.close()
    assert not trouble


@pytest.fixture
def report(run, context):
    """Write a page of hits.db with these options, and open it in a new tab."""

    def report(*options, name="report.html"):
        assert run("report", "hits.db", "-o", name, *options)[0] == 0
        page = context.new_page()
        page.goto(Path(name).absolute().as_uri())
        return page

    return report


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def downloaded(page, button, name):
    """Firefox reports no event for a download, so this waits for the file."""
    folder = page.context.browser.downloads
    page.click(button)
    wait_until(
        lambda: (
            [file.suffix in ("", ".json", ".csv") and file.stat().st_size > 0 for file in folder.iterdir()] == [True]
        )
    )
    return Path(shutil.move(next(folder.iterdir()), name))


def exported(page, name="marks.json"):
    """The marks that the page exports, by id."""
    content = json.loads(downloaded(page, "#export", name).read_text())
    return {hit["id"]: hit["mark"] for hit in content["hits"] + content["other_marks"] if hit["mark"]}


def load(page, content):
    """Load this text, or a file of this page's database that has these marks by id, and return the notice."""
    if isinstance(content, dict):
        hits = [{"id": number, "mark": mark} for number, mark in content.items()]
        content = json.dumps({"format_version": 1, "database": page.evaluate("data.database"), "hits": hits})
    Path("loaded.json").write_text(content, encoding="utf-8")
    page.evaluate("notify()")
    page.set_input_files("#file", "loaded.json")
    expect(page.locator("#notice")).not_to_be_empty()
    return page.inner_text("#notice")


def expect_count(page, text):
    expect(page.locator("#count")).to_have_text(text)


def expect_to_play(page, seconds):
    """Wait for the player to have a stretch of about this length."""
    for _ in range(400):
        if page.evaluate("player.duration") == pytest.approx(seconds, abs=0.1):
            return
        page.wait_for_timeout(20)
    pytest.fail(f"nothing of {seconds} s was played: {page.inner_text('#notice')}")


def test_a_colleagues_file_keeps_my_marks_and_shows_where_we_disagree(report):
    write_hits(6, NINE)
    page = report()
    press(page, "rrw")
    notice = load(page, {1: "wrong", 2: "right", 3: "right", 4: "wrong"})
    assert "1 new mark" in notice and "disagrees with you on 2 hits" in notice
    assert exported(page) == {1: "right", 2: "right", 3: "wrong", 4: "wrong"}
    press(page, "u")
    expect_count(page, "6 hits: 2 right, 1 wrong")

    load(page, {1: "wrong", 3: "right"})
    page.click("text=Show the disagreements")
    expect_count(page, "2 hits: 1 right, 1 wrong, 2 in disagreement")
    page.reload()
    expect(page.locator("td.verdict small")).to_have_text(["Also marked wrong", "Also marked right"])
    press(page, "rr")
    expect_count(page, "2 hits: 2 right, 0 wrong")


def test_every_unmarked_hit_comes_up_page_after_page(report):
    write_hits(118, NINE)
    page = report()
    page.select_option("#mark", "unmarked")
    seen = []
    for _ in range(3):
        seen += page.locator("td.time").all_inner_texts()
        page.locator("#hits .right").evaluate_all("buttons => buttons.forEach(button => button.click())")
        if page.is_enabled("#next"):
            page.click("#next")
    assert len(set(seen)) == len(seen) == len(exported(page)) == 118


def test_two_tabs_share_their_marks_and_erase_none(report):
    write_hits(4, NINE)
    first = report()
    second = report()
    first.locator("#hits .right").first.click()
    expect_count(second, "4 hits: 1 right, 0 wrong")
    second.locator("#hits .right").first.click()
    press(second, "jw")
    expect_count(first, "4 hits: 1 right, 1 wrong")
    press(second, "kkw")
    expect_count(first, "4 hits: 0 right, 2 wrong")
    press(first, "u")  # its own mark has been replaced since
    first.reload()
    assert exported(first) == exported(second) == {1: "wrong", 2: "wrong"}


@pytest.mark.parametrize("choice", [("--since", "2026-03-01 09:03"), ("-k", "beta")])
def test_a_page_of_some_hits_exports_all_my_marks(run, report, choice):
    write_hits(6, NINE)
    whole = report()
    press(whole, "rwrwrw")
    part = report(*choice)
    assert len(exported(part)) == 6
    expect(part.locator("#notice")).to_contain_text("Exported 6 marks, including 3 of hits that are not on this page.")
    assert "3 right, 3 wrong" in run("marks", "hits.db", "marks.json")[1]


def test_a_page_of_another_name_exports_my_marks_or_says_that_it_cannot(report):
    write_hits(2, NINE)
    press(report(), "rw")
    other = report("-k", "beta", name="other.html")
    assert len(exported(other)) == 2 or "export from your other pages too" in other.inner_text("#notice")


def test_a_file_that_is_not_marks_changes_nothing(report):
    write_hits(3, NINE)
    page = report()
    press(page, "rw")
    good = downloaded(page, "#export", "marks.json").read_text()
    for text in ("", "time,keyword\n1,alpha\n", "null", "[]", good[:200], good.replace('"id": 2', '"id": "two"')):
        assert "This is not a marks file" in load(page, text)
    assert "newer kwsdecode" in load(page, good.replace('"format_version": 2', '"format_version": 3'))
    assert "another database" in load(page, good.replace('"database": "', '"database": "0'))
    assert "another copy" in load(page, good.replace("beta", "gamma"))
    assert 'not "maybe"' in load(page, {3: "right", 1: "maybe"})
    assert exported(page) == {1: "right", 2: "wrong"}
    assert "Loaded 1 new mark. You already had 1." in load(page, {1: "Right", 2: None, 3: " WRONG"})
    assert "You already had 2." in load(page, "\ufeff" + good.replace("\n", "\r\n"))
    assert exported(page) == {1: "right", 2: "wrong", 3: "wrong"}


def test_version_1_marks_open_from_a_file_and_from_the_browser(report):
    shutil.copyfile(ROOT / "tests/formats/monitor1.db", "hits.db")
    page = report()
    page.evaluate("""localStorage.setItem(`kwsdecode marks ${data.database}`, '{"1": null, "2": "right"}')""")
    page.reload()
    load(page, (ROOT / "tests/formats/marks1.json").read_text())
    assert exported(page) == {1: "wrong", 2: "right"}


def test_stored_marks_outlive_the_browser_and_can_be_corrected(run, report):
    write_hits(3, NINE)
    page = report()
    press(page, "rwr")
    exported(page)
    run("marks", "hits.db", "marks.json")
    page.evaluate("localStorage.clear()")
    page = report()
    expect_count(page, "3 hits: 2 right, 1 wrong")
    press(page, "wx")
    page.reload()
    assert exported(page) == {1: "wrong", 3: "right"}
    assert "1 right, 1 wrong, 1 unmarked" in run("marks", "hits.db", "marks.json")[1]

    colleague = {"format_version": 1, "database": page.evaluate("data.database"), "hits": [{"id": 3, "mark": "wrong"}]}
    Path("theirs.json").write_text(json.dumps(colleague))
    run("marks", "hits.db", "theirs.json")
    page = report()
    expect_count(page, "3 hits: 1 right, 1 wrong, 1 in disagreement")
    press(page, "jjr")
    exported(page)
    assert "disagreement" not in run("marks", "hits.db", "marks.json", "theirs.json")[1]


def test_marks_of_wakes_say_so_to_calibrate(report):
    write_hits(1, NINE, sources=["microphone"])
    with closing(sqlite3.connect("hits.db")) as database, database:
        database.execute("UPDATE recordings SET has_wakes = 1")
    page = report()
    expect(page.locator("td.source")).to_have_text("microphone")
    press(page, "w")
    exported(page)
    assert Marks.load(Path("marks.json")).has_wakes


def test_a_browser_that_cannot_keep_marks_says_so_and_still_exports_them(report):
    write_hits(3, NINE)
    page = report()
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    press(page, "rw")
    expect(page.locator("#unkept")).to_be_visible()
    leaving_is_questioned = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving_is_questioned)
    assert exported(page) == {1: "right", 2: "wrong"} and not page.evaluate(leaving_is_questioned)


def test_one_key_marks_a_hit_and_plays_the_next_and_one_undoes_that(report):
    write_hits(52, NINE)
    page = report()
    press(page, "r" * 49 + "jw")
    expect(page.locator("#position")).to_have_text("Hit 52 of 52")
    expect(page.locator("#marked")).to_have_text("50 marked, 2 to go")
    expect(page.locator("[aria-current=true]")).to_be_in_viewport()
    expect_to_play(page, 4.5)
    press(page, "u")
    expect(page.locator("#position")).to_have_text("Hit 51 of 52")
    expect_count(page, "52 hits: 49 right, 0 wrong")
    for _ in range(3):  # held down
        page.keyboard.down("w")
    page.keyboard.up("w")
    expect_count(page, "52 hits: 49 right, 1 wrong")
    press(page, "w")
    expect(page.locator("#position")).to_have_text("Hit 50 of 52")  # which was skipped
    expect(page).to_have_url(re.compile("#hit=50"))
    page.reload()
    press(page, "w")
    expect(page.locator("#notice")).to_contain_text("Every hit in this list is marked")

    page.click("#more")
    page.locator("#source").press_sequentially("wxu")
    page.click("#clear")
    expect_count(page, "52 hits: 49 right, 3 wrong")


def test_the_waveform_marks_the_word_and_the_word_plays_alone(report):
    write_hits(1, NINE)
    page = report()
    expect(page.locator("#word")).to_be_visible()
    whole = page.locator("#waveform").bounding_box()
    word = page.locator("#word").bounding_box()
    tall_columns = """() => {
        const { data } = waveform.getContext("2d").getImageData(0, waveform.height / 4, waveform.width, 1);
        return [...Array(waveform.width).keys()].filter((x) => data[4 * x + 3]);
    }"""
    tone = page.evaluate(tall_columns)
    assert [tone[0], tone[-1]] == pytest.approx([word["x"] - whole["x"], word["x"] + word["width"] - whole["x"]], abs=4)
    press(page, " ")
    expect_to_play(page, 4.5)
    press(page, "e")
    expect_to_play(page, WORD[1] - WORD[0] + 0.16)


def test_dates_days_and_the_hours_heard(report):
    write_hits(400, NINE, minutes_apart=30)
    page = report()
    page.click("#more")
    page.fill("#since", "2026-03-09")
    expect(page.locator("td.time").first).to_have_text("2026-03-09 00:00:00")
    page.select_option("#day", "2026-03-08")
    expect_count(page, "46 hits: 0 right, 0 wrong")  # it has 23 hours
    expect(page.locator("#summary")).to_contain_text("34.5 minutes of speech, 11.5 minutes of music")
    page.fill("#since-time", "22:01")
    expect(page.locator("#summary")).to_contain_text("2.3 minutes of speech")
    page.fill("#since", "")
    expect(page.locator("#filter-problem")).to_contain_text("until it has a date")


def test_the_hours_heard_are_right_off_the_quarter_hour(report):
    write_hits(60, NINE)
    page = report()
    page.goto(f"{page.url}#since=2026-03-01&since-time=09:07&until=2026-03-01&until-time=09:19")
    expect(page.locator("#summary")).to_contain_text("9.0 minutes of speech, 3.0 minutes of music")
    expect(page.locator("#since-time")).to_be_visible()


def test_back_shows_the_filters_that_the_list_applies(report):
    write_hits(10, NINE, keywords=["a & b", "c"])
    page = report()
    page.select_option("#keyword", "a & b")
    page.click("#more")
    page.fill("#score", "1")
    expect_count(page, "2 hits: 0 right, 0 wrong")
    Path("elsewhere.html").write_text("<!doctype html>Elsewhere")
    page.goto(Path("elsewhere.html").absolute().as_uri())
    for score, keyword, count in [("1", "a & b", 2), ("", "a & b", 5), ("", "", 10)]:
        page.evaluate("setTimeout(() => history.back())")
        expect_count(page, f"{count} hits: 0 right, 0 wrong")
        assert [page.input_value("#score"), page.input_value("#keyword")] == [score, keyword]


def test_every_hit_is_printed_with_its_mark_in_words(report, browser):
    write_hits(70, NINE)
    page = report()
    press(page, "rw")
    if browser.browser_type.name == "chromium":
        page.emulate_media(media="print")
        expect(page.locator("td.verdict")).to_have_text(["right", "wrong", *["unmarked"] * 68], use_inner_text=True)
        expect(page.locator("button:visible")).to_have_count(0)
        page.emulate_media(media="screen")
        expect(page.locator("#hits tr")).to_have_count(50)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("td.verdict")).to_have_text(["right", "wrong", *["unmarked"] * 68])


def test_on_a_phone_play_and_the_marks_are_in_view_together(report):
    write_hits(60, NINE, keywords=["long" * 40], sources=["/" + "folder" * 30 + "/talk.wav"])
    page = report()
    page.set_viewport_size({"width": 390, "height": 700})
    page.click("#more")
    for button in ("#play-clip", "#mark-right", "#mark-wrong"):
        expect(page.locator(button)).to_be_in_viewport(ratio=1)
    for _ in range(4):
        page.click("#mark-right")
    for button in page.locator("[aria-current=true] button").all():
        box = button.bounding_box()
        assert 0 < box["y"] < page.locator("aside").bounding_box()["y"] - box["height"]
        assert 0 < box["x"] < 390 - box["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_bars_have_numbers_and_one_scale_and_sources_and_scores_are_plain(report):
    sources = ["/radio/north/2026/03/0900.wav", "/radio/south/2026/03/0900.wav"]
    write_hits(37, NINE, keywords=["rare"] + ["common"] * 36, sources=sources, minutes_apart=0)
    page = report()
    expect(page.locator(".bars:not(.speech) div")).to_have_text(["36", "1"])
    common, rare = (bar.bounding_box()["height"] for bar in page.locator(".bars:not(.speech) i").all())
    assert common > 20 * rare > 0
    first, second = page.locator("td.source").all_inner_texts()[:2]
    assert first.startswith("north/") and second.startswith("south/")
    press(page, "jjj")
    expect(page.locator("#current-score")).to_have_text(
        "Score 1.00: other speech scores this high about once in 10 hours."
    )
    expect(page.locator("#current-score")).to_be_in_viewport()
    page.locator(".bars div").first.click()
    expect(page.locator("#until-time")).to_have_value("09:01")


def test_the_pages_csv_is_what_it_shows_and_what_report_writes(run, report):
    keyword = '=HYPERLINK("é, x");-1\n+2'
    write_hits(120, NINE, keywords=[keyword, "other"], sources=["@fm.wav"], minutes_apart=120)
    page = report()
    page.select_option("#keyword", keyword)
    press(page, "rw")
    exported(page)
    run("marks", "hits.db", "marks.json")
    run("report", "hits.db", "-k", keyword, "-o", "report.csv")
    assert downloaded(page, "#csv", "page.csv").read_bytes() == Path("report.csv").read_bytes()
    lines = Path("page.csv").read_text().splitlines()
    assert len(lines) == 61 and "UTC-02:30" in lines[-1]
    assert (
        lines[1]
        == """2026-03-01 09:00:00,UTC-03:30,"'=HYPERLINK(""é, x"");'-1 +2",0.000,right,'@fm.wav,2.000,2.500,1"""
    )


def test_ten_thousand_hits_make_a_small_page_that_draws_only_what_it_shows(report):
    write_hits(10_000, NINE)
    page = report(name="a #1 page.html")
    assert max(file.stat().st_size for file in [Path("a #1 page.html"), *Path("a #1 page.clips").iterdir()]) < 4e6
    page.select_option("#order", "newest")
    press(page, "r")
    expect_count(page, "10000 hits: 1 right, 0 wrong")
    expect_to_play(page, 4.5)
    assert page.locator("body *").count() < 1500
    shutil.rmtree("a #1 page.clips")
    Path("hits.db").unlink()
    page.select_option("#day", "2026-03-04")
    expect(page.locator("#notice")).to_contain_text("The folder a #1 page.clips must be beside this page")


def test_from_real_hits_to_marks_to_a_calibrated_model(run, report, speech):
    Path("radio").mkdir()
    noisy = np.tile(speech, 12) / 65536 + np.random.default_rng(0).normal(0, 0.003, 12 * len(speech))
    soundfile.write(f"radio/{HOSTILE} 2026-03-01 0900.wav", noisy, 16000)
    keywords = "-k", "</password>", "-k", "numb", "-k", "conference", "--false-alarms-per-hour=20"
    assert run("monitor", "radio", *keywords, "--once")[0] == 0
    page = report()
    expect(page.locator("#hits tr").first).to_contain_text(HOSTILE)
    expect(page.locator("#chart")).to_contain_text("</password> (12)")
    page.select_option("#keyword", "conference")
    press(page, "r")
    page.select_option("#keyword", "numb")
    press(page, "wwww")
    exported(page)

    assert run("calibrate", "--marks", "marks.json", "-o", "mine")[0] == 0
    before, after = (
        [d.keyword for d in spot(Spotter(["numb", "conference"], 20, model=m), noisy)] for m in (None, "mine")
    )
    assert before.count("numb") >= 10 > 2 >= after.count("numb")
    assert before.count("conference") == after.count("conference")
