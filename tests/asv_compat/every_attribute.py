"""Noise-free benchmarks with each type and attribute in asv's documentation, for test_running.py."""

SHARED = """
import os

NOW = [0.0]
SEEN = []

def clock(): return NOW[0]

def log(text):
    with open(os.environ["CALLS"], "a") as file:
        print(text, file=file)

def spend(name, seconds):
    '''Advance the clock, and log the first call of each process.'''
    if name not in SEEN:
        log(f"process {name}")
    SEEN.append(name)
    NOW[0] += seconds
"""

TIMES = """
from asv_runner.benchmarks.mark import parameterize
from .shared import SEEN, clock, log, spend

timer, warmup_time, number = clock, 0, 2

def time_defaults(): spend("defaults", 0.25)

def time_first_call(): spend("first", 2 if SEEN else 200)
time_first_call.number = time_first_call.repeat = time_first_call.rounds = 1

def time_tuple(): spend("tuple", 1)
time_tuple.repeat, time_tuple.rounds = (20, 20, 5), 1

def time_calibrated(): spend("calibrated", 64)
time_calibrated.number, time_calibrated.sample_time, time_calibrated.processes = 0, 1000, 3

def time_min_run_count(): spend("min", 1)
time_min_run_count.repeat, time_min_run_count.min_run_count, time_min_run_count.rounds = (1, 9, 0), 8, 1

class SetInSetup:
    rounds = 1
    def setup(self): self.repeat = 7
    def teardown(self): log("teardown")
    def time_it(self): spend("setup", 3)

@parameterize({"n": [1, 2]})
def time_half_broken(n):
    spend(f"half {n}", 1 / (n - 1))

def timeraw_exit():
    log("timeraw")
    return "pass", "import os"
timeraw_exit.repeat, timeraw_exit.rounds = 2, 1
"""

OTHERS = """
import os, signal, sys, time
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params
from . import shared
from .shared import log

def mem_list(): return [0] * 256
def peakmem_little(): pass

def track_other_modules(): return int(hasattr(shared, "MEDDLED"))
track_other_modules.unit, track_other_modules.version = "modules", "v7"
track_other_modules.pretty_name, track_other_modules.pretty_source = "Others", "elsewhere"

def track_renamed(): return 4
track_renamed.benchmark_name = "custom.track_name"

class Grid:
    params, param_names = ([1, 2, 3], ["a"]), ["n", "letter"]
    def setup(self, n, letter):
        if n == 2: raise NotImplementedError
    @skip_for_params([(3, "a")])
    def track_n(self, n, letter): return n

@skip_benchmark
def track_never(): return 1
def track_late_skip(): raise SkipNotImplemented("not here")
def track_none(): pass
def track_exit(): sys.exit(0)

def track_each_failure(how):
    if how == "raise": raise KeyError("secret")
    if how == "hang": time.sleep(600)
    if how == "crash": os.kill(os.getpid(), signal.SIGKILL)
    return 1
track_each_failure.params, track_each_failure.timeout = ["raise", "hang", "fine", "crash"], 3

class Cached:
    def setup_cache(self):
        log("setup_cache")
        time.sleep(3.2)
        with open("file", "w") as file: file.write("5")
        return 10
    def track_a_hasty(self, cache): return cache
    track_a_hasty.timeout = 3
    def track_b_patient(self, cache): return int(open("file").read())
    track_b_patient.timeout = 30

class BrokenCache:
    def setup_cache(self): raise OSError("secret")
    def track_it(self, cache): return 1

class SlowCache:
    def setup_cache(self): time.sleep(600)
    setup_cache.timeout = 0.5
    def track_it(self, cache): return 1
"""

MEDDLER = """
from . import shared
shared.MEDDLED = b"x" * 10**8
"""

FILES = {
    "benchmarks/shared.py": SHARED,
    "benchmarks/times.py": TIMES,
    "benchmarks/others.py": OTHERS,
    "benchmarks/meddler.py": MEDDLER,
}
