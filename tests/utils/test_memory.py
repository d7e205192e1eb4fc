import os
from types import SimpleNamespace

import psutil
import pytest

from genesel.utils import memory


@pytest.fixture(autouse=True)
def mock_machine(tmp_path, monkeypatch):
    """Mock 8,000 MB of free memory and a process of 100 MB, without cgroup or SLURM limits."""
    usage = SimpleNamespace(rss=100 << 20, vms=0, data=0)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: usage)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8000 << 20))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_LIST", tmp_path / "cgroup")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("variables", "expected_megabytes"),
    [
        ({"MEM_PER_NODE": "500"}, 400),
        ({"MEM_PER_CPU": "500", "CPUS_ON_NODE": "4"}, 1900),
        ({"MEM_PER_NODE": "0"}, 8000),
        ({"MEM_PER_NODE": "invalid"}, 8000),
    ],
)
def test_slurm_variables_limit_available_memory(variables, expected_megabytes, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.get_available_bytes() == expected_megabytes << 20


@pytest.mark.parametrize(
    ("entry", "limit_file"),
    [
        ("0::/slurm/job/task", "slurm/job/memory.max"),
        ("4:memory:/slurm/job/task", "memory/slurm/job/memory.limit_in_bytes"),
    ],
)
def test_ancestor_cgroup_limits_available_memory(entry, limit_file, tmp_path):
    (tmp_path / "cgroup").write_text(f"{entry}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / limit_file).parent.mkdir(parents=True)
    (tmp_path / limit_file).write_text(f"{500 << 20}\n")
    assert memory.get_available_bytes() == 400 << 20
