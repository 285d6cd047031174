from types import SimpleNamespace

import pytest
import torch

from corrigo.synth.engines.local import machine


@pytest.mark.parametrize(
    ("busy", "quota", "expected"), [(0.2, "max", 4), (1.9, "max", 2), (4, "max", 1), (0, "300", 3)]
)
def test_threads_give_way_to_other_programs_and_come_back(
    monkeypatch, tmp_path, busy, quota, expected
):
    clock, threads = [0.0], [4]
    (tmp_path / "cpu.max").write_text(f"{quota} 100\n")
    monkeypatch.setattr(machine, "_CONTAINER", tmp_path)
    monkeypatch.setattr(machine, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(machine, "_cores", lambda: {0, 1, 2, 3})
    monkeypatch.setattr(machine, "_seconds_taken_by_others", lambda: busy * clock[0])
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    cores = machine.Cores()
    clock[0] = 2
    with cores.fair_share():
        assert threads[-1] == expected
    assert threads[-1] == 4


def test_a_containers_memory_limit_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "_CONTAINER", tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.free_memory(torch.device("cpu")) > 2**20
    (tmp_path / "memory.max").write_text(f"{2**20}\n")
    assert machine.free_memory(torch.device("cpu")) < 2**20
