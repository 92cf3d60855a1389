"""The host keeps its signals."""

import signal

from support.datasets import finish, photo_folder, start_python


def test_no_handler_or_mask_changes_and_no_worker_takes_a_signal(tmp_path, server):
    photo_folder(tmp_path / "photos")
    script = """
        import ctypes, pathlib, re, signal

        def settings():
            actions = {number: (ctypes.c_size_t * 32)() for number in signal.valid_signals()}
            for number, action in actions.items():
                assert ctypes.CDLL(None).sigaction(number, None, action) == 0
            return [action[0] for action in actions.values()], signal.pthread_sigmask(signal.SIG_BLOCK, [])

        def tasks():
            return set(pathlib.Path("/proc/self/task").iterdir())

        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        before, own_tasks = settings(), tasks()
        rows = iter(ds.ImageFolderDataset("photos").map(ds.vision.Decode(), "image").cache().repeat())
        next(rows)
        masks = []
        for task in tasks() - own_tasks:
            try:
                masks.append(int(re.search(r"SigBlk:\\s+(\\w+)", (task / "status").read_text())[1], 16))
            except OSError:
                pass
        print(settings() == before, {bool(mask >> signal.SIGINT - 1 & 1) for mask in masks})
    """
    result = finish(start_python(script))
    assert (result.stdout, result.stderr) == ("True {True}\n", "")


def test_ctrl_c_ends_a_process_whose_queues_are_full():
    process = start_python("""
        import time
        rows = iter(ds.NumpySlicesDataset(np.zeros((4, 1 << 22), np.uint8)).repeat().batch(2))
        next(rows)
        busy_until = 0
        while time.process_time() > busy_until + 0.005:
            busy_until = time.process_time()
            time.sleep(0.05)
        print("full", flush=True)
        while True:
            time.sleep(0.05)
    """)
    assert process.stdout.readline() == "full\n"
    process.send_signal(signal.SIGINT)
    result = finish(process, 60)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")
    assert result.stderr.count("Traceback") == 1
