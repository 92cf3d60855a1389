"""Executors that treat their tasks as a cluster may."""

import pickle
from concurrent.futures import Executor, Future, ThreadPoolExecutor


class Inline(Executor):
    """Runs each task as it is submitted, on a copy of its arguments. `run(number, task)` gives its result."""

    def __init__(self, run=lambda number, task: task()):
        self._run, self.tasks = run, []

    def submit(self, function, *arguments):
        future, packed = Future(), pickle.dumps(arguments)
        self.tasks.append(lambda: function(*pickle.loads(packed)))
        try:
            future.set_result(self._run(len(self.tasks) - 1, self.tasks[-1]))
        except Exception as error:
            future.set_exception(error)
        return future


def twice_at_once(number, task):
    with ThreadPoolExecutor(2) as pool:
        return [future.result() for future in [pool.submit(task), pool.submit(task)]][-1]


def twice_in_turn(number, task):
    task()
    return task()


def losing(*numbers):
    def run(number, task):
        if number in numbers:
            raise OSError("the machine was lost")
        return task()

    return run
