"""A progress bar with a lock of its own."""

import threading

from tqdm import tqdm


class Bar(tqdm):
    monitor_interval = 0  # no thread of tqdm's own


# Only threads share the bar. tqdm's own lock is shared with forked processes too, and stays held if one is killed.
Bar.set_lock(threading.RLock())
