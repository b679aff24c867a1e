import pytest

from collmbo_bot.core import file_watcher
from collmbo_bot.core.file_watcher import QUIET_CHECKS, FileWatcher


class Watched:
    """Loads the text of `file` whenever `path` has been edited."""

    def __init__(self, path, file=None):
        self.file, self.loaded, self.while_loading = file or path, [], []
        self.watcher = FileWatcher()
        self.watcher.watch("test", [path], self._load)

    def _load(self):
        text = self.file.read_text()
        while self.while_loading:
            self.file.write_text(self.while_loading.pop())
        return lambda: self.loaded.append(text)

    def after(self, checks=QUIET_CHECKS + 1, **options):
        for _ in range(checks):
            self.watcher.check(lambda *_: None, **options)
        return self.loaded


@pytest.fixture
def file(tmp_path):
    (tmp_path / "policy").write_text("old")
    return tmp_path / "policy"


def test_an_edit_in_place_and_a_rename_over_the_file_are_each_loaded_once(file):
    watched = Watched(file)
    assert watched.after() == []
    file.write_text("edited")
    assert watched.after() == watched.after() == ["edited"]
    file.with_name("new").write_text("rename")
    file.with_name("new").replace(file)
    assert watched.after() == ["edited", "rename"]


def test_the_link_swap_of_a_kubernetes_mount_is_noticed(tmp_path):
    for version in ("one", "two"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "policy").write_text(version)
        (tmp_path / f"..{version}").symlink_to(version)
    (tmp_path / "..one").replace(tmp_path / "..data")
    (tmp_path / "policy").symlink_to("..data/policy")
    watched = Watched(tmp_path / "policy")
    (tmp_path / "..two").replace(tmp_path / "..data")
    assert watched.after() == ["two"]


def test_a_new_file_deep_in_a_watched_folder_is_noticed(tmp_path):
    (tmp_path / "reports").mkdir()
    watched = Watched(tmp_path, tmp_path / "reports/SKILL.md")
    watched.file.write_text("new")
    assert watched.after() == ["new"]


def test_a_file_saved_in_pieces_is_loaded_only_whole(file):
    watched = Watched(file)
    for text in ("", "one\n", "one\ntwo\n"):
        file.write_text(text)
        assert watched.after(QUIET_CHECKS) == []
    assert watched.after(1) == ["one\ntwo\n"]


def test_a_file_that_its_writer_holds_open_is_not_loaded_even_on_request(file):
    watched = Watched(file)
    with file.open("w") as writer:
        print("one", file=writer, flush=True)
        assert watched.after(10 * QUIET_CHECKS) == watched.after(1, at_once=True) == []
        print("two", file=writer)
    assert watched.after() == ["one\ntwo\n"]


def test_what_was_read_during_another_save_is_dropped(file):
    watched = Watched(file)
    file.write_text("first")
    watched.while_loading.append("and second")
    assert watched.after() == []
    assert watched.after() == ["and second"]


def test_a_large_folder_is_looked_at_less_often_and_its_edit_is_still_loaded(tmp_path, monkeypatch):
    for number in range(200):
        (tmp_path / str(number)).write_text("old")
    looks, stamp = [], file_watcher._stamp
    monkeypatch.setattr(file_watcher, "_stamp", lambda file: looks.append(file) or stamp(file))
    watched = Watched(tmp_path, tmp_path / "7")
    looks.clear()

    assert watched.after(100) == []
    assert len(looks) <= 100 * file_watcher.FILES_PER_CHECK
    watched.file.write_text("edited")
    assert watched.after(2 * QUIET_CHECKS) == ["edited"]
