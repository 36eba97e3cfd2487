"""Hydra callbacks that bring a fault about inside a job, under any launcher."""

import os
import resource
import time
from pathlib import Path

from hydra.experimental.callback import Callback

from filable.store.files import Store


def after_the_first_cell(action):
    save = Store.save_curves

    def save_then_act(*arguments):
        save(*arguments)
        Store.save_curves = save
        action()

    Store.save_curves = save_then_act


class Stall(Callback):
    """Leaves a file `stalled.JOB.PID` in the folder, and waits for as long as the file `hold` is there."""

    def __init__(self, folder, after_a_cell):
        self.folder, self.after_a_cell = Path(folder), after_a_cell

    def on_job_start(self, config, **_):
        def wait():
            (self.folder / f"stalled.{config.job}.{os.getpid()}").touch()
            while (self.folder / "hold").exists():
                time.sleep(0.1)

        if self.after_a_cell:
            after_the_first_cell(wait)
        else:
            wait()


class FullDisk(Callback):
    """From the first finished cell on, the kernel refuses every byte that this process writes to a file."""

    def on_job_start(self, config, **_):
        after_the_first_cell(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
