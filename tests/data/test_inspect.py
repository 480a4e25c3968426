ROWS = "".join(f"{t};{x};{t * x},5;{t + x}\n" for t in range(4) for x in range(5))


def test_inspect_lists_a_doubtful_file_and_describes_a_settled_one(cli, tmp_path):
    (tmp_path / "run.csv").write_text("Time (s);x (mm);c (mol/l);pH\n" + ROWS)
    doubtful = cli("inspect", "run.csv")
    assert doubtful.returncode == 2
    assert "20, in mol/l" in doubtful.stdout
    assert "could be any of" in doubtful.stderr
    settled = cli("inspect", "run.csv", "--field", "c", "--crop", "t=1:", "--json")
    (record,) = settled.answer["files"][0]["records"]
    assert (settled.returncode, settled.answer["status"], record["sampling"]) == (0, "understood", "grid")
    assert record["coordinates"]["t"].items() >= {"count": 3, "low": 1, "high": 3, "units": "s"}.items()
    assert record["variables"]["u"].items() >= {"low": 0.5, "high": 12.5, "missing": 0}.items()
