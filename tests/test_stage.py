import pytest

from kwsdecode import InputError
from kwsdecode.stage import CHECK_ONLY, RECEIPT, run_stage
from kwsdecode.storage import replacing


@pytest.fixture
def stage(tmp_path):
    """Runs a stage that appends to a log, and returns the log."""
    (tmp_path / "input").write_text("one")

    def stage(setting, mark, dies=False):
        def build(directory):
            with (directory / "log").open("a") as log:
                log.write(mark)
            if dies:
                raise KeyboardInterrupt

        run_stage(tmp_path / "out", {"setting": setting}, [tmp_path / "input"], build)
        return (tmp_path / "out/log").read_text()

    return stage


def test_finished_work_is_reused_until_a_setting_or_input_changes(stage, tmp_path):
    assert [stage(1, "a"), stage(1, "b"), stage(2, "c")] == ["a", "a", "c"]
    assert (tmp_path / "out.stale/log").read_text() == "a"
    (tmp_path / "input").write_text("two")
    assert stage(2, "d") == "d"


@pytest.mark.parametrize(("setting", "log"), [(1, "ab"), (2, "b")])
def test_killed_work_looks_unfinished_and_resumes_only_with_the_same_settings(stage, tmp_path, setting, log):
    with pytest.raises(KeyboardInterrupt):
        stage(1, "a", dies=True)
    assert not (tmp_path / "out").exists()
    assert stage(setting, "b") == log


def test_a_skipped_stage_refuses_to_pass_on_stale_output(stage, monkeypatch):
    stage(1, "a")
    monkeypatch.setenv(CHECK_ONLY, "1")
    assert stage(1, "b") == "a"
    with pytest.raises(InputError, match="other settings"):
        stage(2, "c")


def test_a_users_own_folder_is_never_replaced(stage, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/precious").write_text("mine")
    with pytest.raises(InputError, match="not the output of a stage"):
        stage(1, "a")
    assert (tmp_path / "out/precious").read_text() == "mine"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_users_files_stay_in_the_output_through_any_number_of_reruns(stage, tmp_path):
    stage(1, "a")
    (tmp_path / "out/notes").write_text("mine")
    assert [stage(2, "b"), stage(3, "c"), stage(4, "d")] == ["b", "c", "d"]
    assert (tmp_path / "out/notes").read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input", "out", "out.stale"]


@pytest.mark.parametrize("changed", ["out/log", "out.stale/log", "out.stale/notes"])
def test_what_a_user_edited_or_added_is_never_deleted(stage, tmp_path, changed):
    stage(1, "a")
    stage(2, "b")
    (tmp_path / changed).write_text("mine")
    for setting in range(3, 7):
        stage(setting, "c")
    assert [path.read_text() for path in tmp_path.glob("out*/*")].count("mine") == 1
    assert len(list(tmp_path.glob("out*"))) == 3


def test_a_file_put_into_unfinished_work_is_never_deleted(stage, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        stage(1, "a", dies=True)
    (tmp_path / "out.partial/notes").write_text("mine")
    for setting in range(1, 5):
        stage(setting, "b")
    assert [path.read_text() for path in tmp_path.glob("out*/notes")] == ["mine"]


def test_a_folder_without_a_receipt_is_reused_and_never_deleted(stage, tmp_path):
    stage(1, "a")
    (tmp_path / "out" / RECEIPT).unlink()
    assert [stage(1, "b"), stage(2, "c"), stage(3, "d"), stage(4, "e")] == ["a", "c", "d", "e"]
    assert (tmp_path / "out.stale/log").read_text() == "a"


def test_a_failed_rerun_leaves_the_finished_output_in_place(stage, tmp_path):
    stage(1, "a")
    with pytest.raises(KeyboardInterrupt):
        stage(2, "b", dies=True)
    assert stage(1, "c") == "a"


def test_an_input_in_the_stale_folder_is_kept(stage, tmp_path):
    stage(1, "a")
    stage(2, "b")
    run_stage(tmp_path / "out", {}, [tmp_path / "out.stale"], lambda directory: None)
    assert (tmp_path / "out.stale/log").read_text() == "a"
