def test_the_quick_benchmark_times_r_and_peers_and_checks_the_answers(robconform, tmp_path):
    done = robconform("benchmark", "--quick", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    rows = [line for line in (tmp_path / "benchmark.md").read_text().splitlines() if "| 100×9 |" in line]
    assert sum(row.endswith("| match |") for row in rows) == 7
    assert any("scikit-learn" in row and "×" in row.split("|")[5] for row in rows)
    assert (tmp_path / "benchmark.png").read_bytes().startswith(b"\x89PNG")
