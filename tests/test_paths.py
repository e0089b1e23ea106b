from pathlib import Path

from datahub_twin.paths import path_from


def test_a_tilde_is_the_home_only_where_it_names_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert path_from(Path("/base"), "~/shop.db") == tmp_path / "shop.db"
    assert path_from(Path("/base"), "~no-such-user.db") == Path("/base/~no-such-user.db")
