"""Whatever happens to one rank, the job ends and says why."""

import re
import signal

import pytest

from extras.distributed.launching import finish, script, start

TRAINING = """
model = DDP(nn.Linear(2, 2))
loader = tg.utils.data.DataLoader([tg.ones(2)] * 50, num_workers={workers})
try:
    for step, x in enumerate(loader):
        if rank == 1 and step == 3:
            {event}
        model(x).sum().backward()
finally:
    dist.destroy_process_group()
"""
WAITING = r"rank 1 has exited, while rank \d waits for it in backward\(\)"
KILLED = "Rank 1 has died of signal 9"


@pytest.mark.parametrize(
    ("event", "workers", "message"),
    [
        ("raise ValueError('bad batch')", 0, "ValueError: bad batch\nRank 1 raised ValueError"),
        ("raise ValueError('bad batch')", 1, "ValueError: bad batch\nRank 1 raised ValueError"),
        ("signal.raise_signal(signal.SIGINT)", 0, "Rank 1 raised KeyboardInterrupt"),
        ("sys.exit('disk full')", 0, f"disk full(?s:.*){WAITING}"),
        ("sys.exit(0)", 0, WAITING),
        ("break", 1, f"{WAITING}.*different numbers of calls or training steps"),
        ("dist.barrier()", 0, r"rank 0, 2: backward\(\).*\n  rank 1: barrier\(\)"),
        ("signal.raise_signal(signal.SIGKILL)", 0, KILLED),
        ("signal.raise_signal(signal.SIGKILL)", 1, KILLED),
        ("os._exit(7)", 0, "Rank 1 has died with status 7"),
        ("os._exit(0)", 1, "Rank 1 has died with status 0"),
    ],
)
def test_an_event_in_one_rank_ends_the_job(fails, event, workers, message):
    output = fails(3, script(TRAINING.format(event=event, workers=workers)))
    assert re.search(message, output), output
    assert output.count("has died") == message.count("has died"), output


def test_a_rank_that_changes_its_rate_ends_the_job(fails):
    code = """
    model = DDP(nn.Linear(2, 2))
    optimizer = tg.optim.SGD(model.parameters(), lr=0.01)
    for step in range(110):
        if rank == 1 and step == 10:
            optimizer.param_groups[0]["lr"] = 0.001
        optimizer.zero_grad()
        model(tg.ones(2)).sum().backward()
        optimizer.step()
    """
    assert "weights differ:\n  rank 1: 'weight' is up to" in fails(2, script(code))


def test_an_exception_ends_ranks_that_are_not_in_a_collective(fails):
    assert "ZeroDivisionError" in fails(2, script("time.sleep(3600) if rank else 1 / 0"))


def test_an_exception_ends_the_job_under_the_scripts_own_excepthook(fails):
    code = """
    sys.excepthook = lambda kind, error, traceback: say("handled:", error)
    dist.barrier() if rank else 1 / 0
    """
    assert "handled: rank 0 has exited" in fails(2, script(code))


def test_a_failure_after_the_last_collective_fails_the_job(fails):
    assert "no room" in fails(2, script("dist.barrier(); sys.exit('no room' if rank else 0)"))


@pytest.mark.parametrize(
    ("event", "seconds", "message"),
    [
        ("open('no such file')", 3600, "FileNotFoundError.*\nRank 1 failed before init_process"),
        ("sys.exit(0)", 3600, "another rank has exited without calling it"),
        ("sys.exit('no data')", 3600, "no data\n.*another rank has exited without calling it"),
        ("os._exit(0)", 3600, "another rank has exited without calling it"),
        ("time.sleep(3600)", 1, "waited 1 s for the other ranks"),
        ("from mpi4py import MPI; sys.exit(0)", 3, "waited 3 s for the other ranks"),
    ],
)
def test_a_rank_that_never_joins(fails, event, seconds, message):
    code = f"""
    if os.environ["PMI_RANK"] == "1":
        {event}
    dist.init_process_group(timeout=timedelta(seconds={seconds}))
    """
    output = fails(2, script(code, join=False))
    assert re.search(message, output), output


def test_a_rank_that_fails_inside_a_wrapper_before_python_starts(mpiexec):
    wrapper = 'import os, subprocess, sys; os.environ["PMI_RANK"] == "1" or subprocess.run('
    wrapper += "[sys.executable, *sys.argv[1:]], close_fds=False)"
    output = finish(start(mpiexec, 2, ["-c", wrapper, *script("")]))[1]
    assert "another rank has exited without calling it" in output


def test_a_late_rank_is_waited_for(succeeds):
    code = """
    time.sleep(3 * int(os.environ["PMI_RANK"]))
    dist.init_process_group()
    say("joined")
    """
    assert succeeds(2, script(code, join=False)) == "joined\n" * 2


def test_ctrl_c_while_waiting_for_a_rank_to_join(mpiexec):
    code = """
    if os.environ["PMI_RANK"] == "1":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        time.sleep(2)
        say("ready")
        time.sleep(3600)
    dist.init_process_group(timeout=timedelta(hours=1))
    """
    job = start(mpiexec, 2, script(code, join=False))
    assert job.stdout.readline() == "ready\n"
    job.send_signal(signal.SIGINT)
    assert re.search("(?i)interrupt", finish(job)[1])


def test_a_ranks_subprocess_fails_in_the_usual_way(succeeds):
    code = """
    import subprocess
    say("status", subprocess.call([sys.executable, "-c", "import tinygrad_like; 1 / 0"]))
    """
    output = succeeds(2, script(code))
    assert output.count("status 1\n") == 2
    assert "ending the job" not in output


def test_a_rank_that_does_not_answer(fails):
    code = """
    dist.destroy_process_group()
    dist.init_process_group(timeout=timedelta(seconds=0.5))
    time.sleep(3600) if rank else dist.barrier()
    """
    assert "rank 0 has waited 0.5 s for the others in barrier()" in fails(2, script(code))


def test_ctrl_c_at_the_launcher(mpiexec):
    code = """
    dist.barrier()
    if rank == 0:
        say("ready")
    while True:
        dist.all_reduce(tg.zeros(1000))
    """
    job = start(mpiexec, 2, script(code))
    assert job.stdout.readline() == "ready\n"
    job.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in finish(job)[1]


def test_a_rank_can_finish_saving_after_ctrl_c_broke_off_a_collective(fails):
    code = """
    if rank == 1:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            dist.barrier()
        except KeyboardInterrupt:
            try:
                dist.barrier()
            except dist.DistError as error:
                say(error)
    else:
        time.sleep(2)
        say("saved")
    """
    output = fails(2, script(code))
    assert "barrier() never finished" in output
    assert "saved" in output


def test_rank_0_may_go_on_long_after_the_others_have_finished(succeeds):
    code = """
    dist.barrier()
    dist.destroy_process_group()
    dist.init_process_group(timeout=timedelta(seconds=0.1))
    if rank == 0:
        time.sleep(1)
        say("evaluated")
    """
    assert succeeds(2, script(code)) == "evaluated\n"


@pytest.mark.parametrize("ending", ["sys.exit(0)", "dist.barrier()"])
def test_a_forked_child_does_not_act_for_its_rank(succeeds, ending):
    code = f"""
    if os.fork() == 0:
        say("child of", dist.get_rank())
        {ending}
    os.wait()
    total = tg.ones(())
    dist.all_reduce(total)
    say("total", total.item())
    """
    output = succeeds(2, script(code))
    assert "child of 1" in output
    assert output.count("total 2.0") == 2
    assert ("called in a forked process" in output) == (ending == "dist.barrier()")


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE"])
def test_a_launcher_that_the_library_does_not_understand(fails, variable):
    output = fails(None, script("say('training alone')"), **{variable: "4"})
    assert f"the launcher set {variable}=4, but" in output
    assert "training alone\n" not in output
