import pytest

from support.datasets import load_real_dataset, write_cohort
from support.fixtures import read_metrics, run_command


@pytest.mark.slow
@pytest.mark.parametrize(("name", "min_accuracy"), [("srbct", 0.95), ("leukemia2", 0.90)])
def test_epsvm_command_reports_expected_accuracy(name, min_accuracy, tmp_path):
    inputs, out = write_cohort(tmp_path, *load_real_dataset(name)), tmp_path / "out"
    run_command("run", *inputs, "--method", "epsvm", "--out", out)
    assert read_metrics(out)["metrics"]["balanced_accuracy"]["estimate"] >= min_accuracy
