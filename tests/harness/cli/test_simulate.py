from harness.study.spec import load_study


def test_init_study_writes_the_papers_study_and_overwrites_nothing(robconform, tmp_path):
    assert robconform("init-study", cwd=tmp_path).returncode == 0
    assert load_study(tmp_path / "study.toml") == load_study("paper")
    (tmp_path / "study.toml").write_text("mine")
    assert robconform("init-study", cwd=tmp_path).returncode == 2
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_a_missing_study_is_a_usage_error(robconform, tmp_path):
    run = robconform("simulate", "papr", cwd=tmp_path)
    assert (run.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "the word 'paper'" in run.stderr


def test_replay_shows_the_stages_and_writes_scripts(robconform, tmp_path, r):
    run = robconform("simulate", "paper", "--replay", "t3/n100/17/mcd", "--out", tmp_path)
    assert run.returncode == 0
    assert "t3/n100/17/mcd: match" in run.stdout
    assert "raw_covariance" in run.stdout
    assert "covMcd" in (tmp_path / "replay/t3/n100/17/mcd/show.R").read_text()
