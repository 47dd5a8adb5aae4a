"""Mixed statements, while daemons are killed, paused and restarted and their connections are cut."""

import collections
import concurrent.futures
import itertools
import math
import os
import random
import shutil
import signal
import statistics
import tempfile
import time

import daemon_process
from cluster import TPCH, Cluster, ClusterTest, scratch_folder
from support import JVM_FLAG
from workload import Workload

MINUTES = float(os.environ.get("KRPC_SOAK_MINUTES", "1"))
SEED = int(os.environ.get("KRPC_SOAK_SEED", "1"))
IS_LONG = MINUTES > 1
ROLES = ["coordinator", "executor", "admission", "catalog"]
FAULTS = ["kill", "pause", "cut", *(["drain"] if IS_LONG else [])]
# The longest is beyond every lease.
PAUSE_SECONDS = [0.5, 3, 6, 12] if IS_LONG else [0.5, 1.5]
FEWEST_SUCCESSES_A_MINUTE = 50 if IS_LONG else 30
# Pools of threads come and go, and a short run ends before they and memory have settled.
ALLOWED_RISE = {"threads": 12, "descriptors": 8, "Java heap MiB": 8, "resident MiB": 32}
if MINUTES < 10:
    ALLOWED_RISE = {"threads": 24, "descriptors": 12, "Java heap MiB": 16, "resident MiB": math.inf}
# The heap is resident from the start, so that its use cannot pass for a leak outside it, or hide one.
FIXED_HEAP = " -Xms192m -Xmx192m -XX:+AlwaysPreTouch"


class SoakTest(ClusterTest):
    def start_cluster(self):
        scratch, flags = scratch_folder(), ["--max_running=4", JVM_FLAG + FIXED_HEAP]
        self.cluster = Cluster(scratch / "cluster", flags, daemon_process.environment_for_cuts(scratch))
        self.cluster.start()
        self.cluster.add_tables(TPCH.data())

    def setUp(self):
        print(f"\nKRPC_SOAK_SEED={SEED}", flush=True)
        super().setUp()
        self.source, self.round_numbers = random.Random(SEED), itertools.count()
        self.daemons = self.cluster.daemons()
        self.faults, self.successes, self.errors = (collections.Counter() for _ in range(3))
        self.recovery_seconds, self.levels, self.last_faults = [0], [], []

    def inflict(self, fault, victim, source):
        """Its sleeps are the fault's moment and its length."""
        time.sleep(source.random() / 2)
        if fault == "cut":
            for _ in range(source.randint(1, 5)):
                daemon_process.cut_connections(victim)
                time.sleep(source.random() / 4)
        elif fault == "pause":
            os.kill(victim["pid"], signal.SIGSTOP)
            time.sleep(source.choice(PAUSE_SECONDS))
            os.kill(victim["pid"], signal.SIGCONT)
        else:
            signal_number, code = (signal.SIGKILL, -signal.SIGKILL) if fault == "kill" else (signal.SIGTERM, 0)
            self.assertEqual(daemon_process.end(victim, signal_number), code, victim)
            self.cluster.start()
        return fault, victim["role"]

    def strike(self, faults, spared):
        """Inflicts them at once, each on another daemon. Gives those for which no daemon is left."""
        victims, put_off = [], []
        for fault, role in faults:
            taken = [victim for _, victim in victims] + (spared if fault in ("kill", "drain") else [])
            if free := [daemon for daemon in self.daemons if daemon["role"] == role and daemon not in taken]:
                # What a pause or a cut leaks shows only in a daemon that is watched.
                victims.append((fault, self.source.choice([daemon for daemon in free if daemon in spared] or free)))
            else:
                put_off.append((fault, role))
        self.last_faults = victims
        with concurrent.futures.ThreadPoolExecutor() as threads:
            blows = [threads.submit(self.inflict, *victim, random.Random(self.source.random())) for victim in victims]
        self.faults.update(blow.result() for blow in blows)
        self.check_who_lives([victim for fault, victim in victims if fault in ("kill", "drain")])
        return put_off

    def check_who_lives(self, replaced=()):
        before, self.daemons = self.daemons, self.cluster.daemons()
        dead = [daemon for daemon in before if daemon not in self.daemons and daemon not in replaced]
        self.assertEqual(dead, [], "daemons died by themselves")

    def run_round(self, faults, spared):
        """Runs a workload through the faults, and checks what it leaves."""
        workload = Workload(self.cluster, f"round_{next(self.round_numbers)}", self.source, not IS_LONG)
        faults = self.source.sample(faults, len(faults))
        with workload.running():
            workload.wait_until_each_stream_succeeds()
            self.assertEqual(workload.errors, {}, "statements failed before any fault")
            while faults:
                at_once = self.source.randint(1, 3) if IS_LONG else 3
                faults = self.strike(faults[:at_once], spared) + faults[at_once:]
                start = time.monotonic()
                workload.wait_until_each_stream_succeeds()
                self.recovery_seconds.append(time.monotonic() - start)
        self.successes += workload.successes
        self.errors += workload.errors
        self.check_who_lives()
        self.wait_until_nothing_is_held()
        workload.check_and_drop_database()
        self.wait_until_nothing_is_held()

    def run_half(self, roles, end):
        """One daemon of each of these roles is never ended, and must stay level."""
        spared = [next(daemon for daemon in self.daemons if daemon["role"] == role) for role in roles]
        mortal = {daemon["role"] for daemon in self.daemons if daemon not in spared}
        faults = [(fault, role) for fault in FAULTS for role in ROLES if fault in ("pause", "cut") or role in mortal]
        if not IS_LONG:
            faults = [(fault, role) for fault, role in faults if (role in roles) != (fault == "kill")]
        samples = [list(map(daemon_process.footprint, spared))]
        while len(samples) < 2 or time.monotonic() < end:
            self.run_round(faults, spared)
            samples.append(list(map(daemon_process.footprint, spared)))
            print(f"{self.faults.total()} faults, {self.successes.total()} successes, {self.errors.total()} errors")
        for role, series in zip(roles, zip(*samples, strict=True), strict=True):
            self.levels += [(role, figure, [sample[figure] for sample in series]) for figure in series[0]]

    def summary(self):
        lines = [f"Seed {SEED}. The slowest recovery took {max(self.recovery_seconds):.1f} s."]
        lines += [f"{fault}: " + ", ".join(f"{r} {self.faults[fault, r]}" for r in ROLES) for fault in FAULTS]
        lines += ["succeeded: " + ", ".join(f"{step} {count}" for step, count in sorted(self.successes.items()))]
        lines += [f"failed: {self.errors.total()}, most often with"]
        lines += [f"{count:6} {error[:160]}" for error, count in self.errors.most_common(8)]
        lines += [f"{role}, {figure}: {' '.join(map(str, series))}" for role, figure, series in self.levels]
        return "\n".join(lines)

    def test_answers_are_right_writes_are_kept_and_daemons_stay_level(self):
        # A daemon that is killed starts afresh, so each half watches the roles that the other half kills.
        start = time.monotonic()
        try:
            self.run_round([], [])
            self.run_half(ROLES[:2], start + MINUTES * 30 * IS_LONG)
            self.run_half(ROLES[2:], start + MINUTES * 60 * IS_LONG)
        except Exception:
            kept = shutil.copytree(self.cluster.dir / "logs", tempfile.mkdtemp(prefix="krpc-soak-") + "/logs")
            print(f"The last faults were {self.last_faults}. The daemons' logs are in {kept}")
            raise
        finally:
            print(self.summary(), flush=True)

        with self.subTest("every fault has happened to every role"):
            self.assertEqual([(f, role) for f in FAULTS for role in ROLES if not self.faults[f, role]], [])
        with self.subTest("enough statements have succeeded"):
            fewest = max(FEWEST_SUCCESSES_A_MINUTE * MINUTES, self.errors.total())
            self.assertGreaterEqual(self.successes.total(), fewest)
        for role, figure, series in self.levels:
            with self.subTest(f"{role}, {figure}: level"):
                self.assertLessEqual(rise(series), ALLOWED_RISE[figure], series)


def rise(series):
    """From the middle third to the last. The first is for warming up, if there are samples to spare."""
    third = max(1, len(series) // 3)
    return statistics.median(series[-third:]) - statistics.median(series[-2 * third : -third])
