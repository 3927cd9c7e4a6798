import os
import subprocess
import time
from contextlib import suppress
from unittest import mock

import psutil
import pytest

from course_utils import launch
from course_utils.launch import torchrun


@pytest.mark.parametrize(("cores", "threads"), [(None, "1"), (1, "1"), (6, "3"), (64, "4")])
def test_ranks_share_the_cores_and_meet_on_loopback(monkeypatch, cores, threads):
    def start(command, stdout, stderr, env):
        assert "--nproc-per-node=2" in command and command[-2:] == ["job.py", "7"]
        assert env["OMP_NUM_THREADS"] == threads and env["GLOO_SOCKET_IFNAME"] == "lo0"
        stdout.write(b"y" * 1000 + b"x" * 6000)
        return mock.Mock(**{"poll.return_value": 1})

    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(launch.socket, "if_nameindex", lambda: [(1, "lo0"), (2, "en0")])
    monkeypatch.setattr(subprocess, "Popen", start)
    with pytest.raises(RuntimeError, match="The job failed. It wrote:\nx{6000}$"):
        torchrun("job.py", 7)


@pytest.fixture
def job(monkeypatch):
    """A pretend job, which writes a line and succeeds."""
    job = mock.Mock(**{"poll.return_value": 0})

    def start(command, stdout, stderr, env):
        job.command = command
        job.env = env
        stdout.write("é ".encode())
        stderr.write(b"\xff")
        return job

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(launch, "kill_tree", job.kill_tree)
    return job


def test_a_job_that_succeeds_gives_all_its_output_and_has_two_minutes(job):
    assert torchrun("job.py") == "é \ufffd"
    assert job.mock_calls == [mock.call.wait(120), mock.call.poll()]


def test_a_job_gets_our_variables_over_the_users_and_a_free_loopback_port(job, monkeypatch):
    monkeypatch.setenv("MINE", "kept")
    monkeypatch.setenv("OMP_NUM_THREADS", "99")
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    monkeypatch.setattr(launch.socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    torchrun("job.py", processes=3)
    expected = {"MINE": "kept", "OMP_NUM_THREADS": "2", "NCCL_SOCKET_IFNAME": "lo"}
    expected |= {"USE_LIBUV": "0", "PYTHONIOENCODING": "utf-8"}
    assert {name: job.env[name] for name in expected} == expected
    options = {"--nproc-per-node=3", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"}
    assert options <= set(job.command)


@pytest.mark.parametrize(
    ("event", "error", "words"),
    [
        (subprocess.TimeoutExpired("job", 5), TimeoutError, "stopped after 5 s. It wrote:\né"),
        (KeyboardInterrupt, KeyboardInterrupt, None),
    ],
)
def test_a_job_that_is_late_or_interrupted_is_killed_and_waited_for(job, event, error, words):
    job.wait.side_effect = [event, None]
    job.poll.return_value = None
    with pytest.raises(error, match=words):
        torchrun("job.py", timeout=5)
    assert job.mock_calls[-2:] == [mock.call.kill_tree(job.pid), mock.call.wait()]


def test_a_job_that_a_signal_ended_has_failed(job):
    job.poll.return_value = -9
    with pytest.raises(RuntimeError, match="The job failed"):
        torchrun("job.py")


@pytest.mark.slow
def test_a_stuck_job_is_stopped_with_all_its_processes(tmp_path, monkeypatch):
    script = "import os, time; open(f'{__file__}.{os.getpid()}', 'w'); time.sleep(600)"
    (tmp_path / "job.py").write_text(script)
    wait = subprocess.Popen.wait

    def run_out_once_both_are_up(job, timeout=None):
        while timeout and job.poll() is None and len(list(tmp_path.glob("job.py.*"))) < 2:
            time.sleep(0.1)
        return wait(job, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", run_out_once_both_are_up)
    with pytest.raises(TimeoutError):
        torchrun(tmp_path / "job.py", timeout=0.1)
    pids = [int(path.suffix[1:]) for path in tmp_path.glob("job.py.*")]
    assert len(pids) == 2
    for pid in pids:  # A rank that was not killed would sleep on, and never get past this.
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                assert time.time() - psutil.Process(pid).create_time() < 300
                time.sleep(0.1)


@pytest.mark.slow
def test_a_job_runs_where_torch_lacks_libuv_as_on_windows(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("""
from torch.distributed import TCPStore
real = TCPStore.__init__

def without_libuv(self, *args, use_libuv=True, **options):
    if use_libuv:
        raise RuntimeError("use_libuv was requested but PyTorch was built without libuv support")
    real(self, *args, use_libuv=False, **options)

TCPStore.__init__ = without_libuv
""")
    (tmp_path / "job.py").write_text("""
import torch, torch.distributed as group
group.init_process_group("gloo")
group.all_reduce(total := torch.ones(1))
print(f"ranks: {int(total)}")
group.destroy_process_group()
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert torchrun(tmp_path / "job.py").count("ranks: 2") == 2
