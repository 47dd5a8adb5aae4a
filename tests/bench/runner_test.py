"""Tests the runner's logic, with shell scripts in place of the measured programs."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import calls
from measure import Outcome, least_disturbed, run_workload
from plan import WORKLOADS
from report import judge, target_tables
from workload import Target, Workload

RUN = Path(__file__).absolute().parent / "run.py"


class RoundsTest(unittest.TestCase):
    def measure(self, judged_by):
        workload = Workload("", judged_by, ("load",), {"krpc_inline": [()], "grpc": [("a",), ("b",)]}, [])
        # Set-up a has the lower median, although it has the higher mean.
        rounds = {"--dispatch=inline": [3, 1, 2], "a": [900, 1, 20], "b": [30, 10, 31]}
        self.order = []

        def run(system, flags):
            self.assertEqual(flags[0], "load")
            self.order.append(flags[1])
            return {judged_by: rounds[flags[1]].pop(0)}

        return run_workload(workload, ["krpc_inline", "grpc", "thrift"], 3, run)

    def test_keeps_the_lowest_median_time(self):
        expected = {"krpc_inline": Outcome((), {"p50_us": 2}), "grpc": Outcome(("a",), {"p50_us": 20})}
        self.assertEqual(self.measure("p50_us"), expected)

    def test_keeps_the_highest_median_rate(self):
        self.assertEqual(self.measure("calls_per_s")["grpc"], Outcome(("b",), {"calls_per_s": 30}))

    def test_takes_a_turn_again_only_if_time_was_stolen(self):
        def kept(*readings):
            turns, stolen = iter(range(3)), iter(readings)
            return least_disturbed(lambda: next(turns), lambda: next(stolen))

        self.assertEqual(kept(5, 5), 0)
        self.assertEqual(kept(0, 9, 9, 9), 1)
        self.assertEqual(kept(0, 1e12, 0, 1, 0, 1e12), 1)

    def test_interleaves_the_rounds(self):
        self.measure("p50_us")
        forward = ["--dispatch=inline", "a", "b"]
        self.assertEqual(self.order, forward + forward[::-1] + forward)

    def test_only_the_best_setups_go_on_after_the_first_round(self):
        taken = []

        def run(system, flags):
            taken.append(flags[0])
            return {"p50_us": int(flags[0])}

        run_workload(Workload("", "p50_us", (), {"grpc": [(n,) for n in "41532"]}, []), ["grpc"], 2, run)
        self.assertEqual("".join(taken), "41532" + "231")


def outcomes_of(figure, **values):
    return {system: Outcome((), {figure: value}) for system, value in values.items()}


class TargetTest(unittest.TestCase):
    def judge(self, name, ratio, **values):
        workload = WORKLOADS[name]
        return judge(workload, Target("krpc", "grpc", ratio), outcomes_of(workload.judged_by, **values))[1:]

    def test_less_time_is_better(self):
        self.assertEqual(self.judge("latency", 2, krpc=50, grpc=100), ["2.00", "2.00", "met"])
        self.assertEqual(self.judge("latency", 2, krpc=51, grpc=100), ["1.96", "2.00", "MISSED"])

    def test_a_higher_rate_is_better(self):
        self.assertEqual(self.judge("pipelined_64", 8, krpc=800, grpc=100), ["8.00", "8.00", "met"])
        self.assertEqual(self.judge("pipelined_64", 8, krpc=799, grpc=100), ["7.99", "8.00", "MISSED"])

    def test_the_peer_may_be_a_figure(self):
        workload = WORKLOADS["cancel_in_shuffle"]
        for p99, verdict in ((100_000, "met"), (100_001, "MISSED")):
            self.assertEqual(judge(workload, workload.targets[0], outcomes_of("p99_us", krpc=p99))[-1], verdict)

    def test_processor_time_is_compared_with_that_of_the_fastest_peer(self):
        figures = {"krpc": (5, 12), "krpc_retry": (1, 1), "tcp": (1, 1), "thrift": (8, 10), "grpc": (9, 2)}
        outcomes = {name: Outcome((), {"p50_us": p50, "cpu_us_per_call": cpu}) for name, (p50, cpu) in figures.items()}
        self.assertEqual(
            judge(WORKLOADS["latency"], calls.THRIFTY, outcomes),
            ["krpc to thrift, CPU us/call", "0.83", "0.91", "MISSED"],
        )

    def test_the_mean_is_of_the_main_workloads_against_the_best_peer_of_each(self):
        results = {
            "latency": outcomes_of("p50_us", krpc=10, tcp=1, thrift=80, grpc=90),
            "callers_2": outcomes_of("calls_per_s", krpc=10, thrift=5, other=20),
            "callers_4": outcomes_of("calls_per_s", krpc=10, tcp=20),
            "pipelined_tls": outcomes_of("calls_per_s", krpc=100, grpc=1),
        }
        self.assertRegex(target_tables(WORKLOADS, results), r"best peer: 2.00, target 2, \w+; behind on 1 of 2$")

    def test_an_absent_system_gives_no_verdict(self):
        self.assertEqual(self.judge("latency", 0.5, krpc=1)[2], "not measured")
        self.assertEqual(self.judge("latency", 0.5, grpc=1)[2], "not measured")


class SweepTest(unittest.TestCase):
    def flags(self, name, axes):
        return {point: " ".join(workload.flags) for point, workload in calls.sweep(name, axes).items()}

    def test_replaces_the_flags_and_leaves_out_what_would_not_fit(self):
        self.assertEqual(
            self.flags("bulk_tls", {"bytes": [32 << 20], "in-flight": [8, 9]}),
            {"bulk_tls@bytes=33554432@in-flight=8": "--method=put --bytes=33554432 --in-flight=8 --tls"},
        )

    def test_each_call_keeps_a_connection_of_its_own(self):
        self.assertEqual(
            self.flags("connections_256", {"in-flight": [3]}),
            {"connections_256@in-flight=3": "--in-flight=3 --connections=3"},
        )


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.cwd = Path(folder.name)
        self.programs = self.cwd / "build" / "tests" / "bench"
        self.programs.mkdir(parents=True)
        (self.programs / "libkrpc_bench_unpaced.so").touch()
        self.program("thrift", call="""echo '{"mib_per_s": 1000, "p99_us": 5}'""")

    def program(self, name, call, serve="echo $$ >server.pid; echo PORT 1; exec sleep 60", setups="echo"):
        path = self.programs / f"krpc-bench-{name}"
        path.write_text(f"#!/bin/sh\ncase $1 in serve) {serve};; setups) {setups};; *) {call};; esac\n")
        path.chmod(0o755)

    def run_upload(self, *flags):
        command = [
            sys.executable,
            RUN,
            "--build-dir=build",
            "--only=upload",
            "--systems=krpc,thrift",
            "--json=out.json",
        ]
        return subprocess.run([*command, *flags], cwd=self.cwd, capture_output=True, text=True, check=False)

    def assert_server_ended(self):
        with self.assertRaises(ProcessLookupError):
            os.kill(int((self.cwd / "server.pid").read_text()), 0)

    def test_a_run_that_would_be_unfair_to_the_peers_is_refused(self):
        self.program("krpc", call="exit 1")
        (self.programs / "libkrpc_bench_unpaced.so").unlink()
        self.assertIn("cannot preload", self.run_upload().stderr)

    def test_a_miss_is_marked_and_the_run_succeeds(self):
        self.program("krpc", call="""echo '{"mib_per_s": 1100, "p99_us": 7}'""")
        done = self.run_upload()
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, r"upload +krpc to thrift, MiB/s +1.10 +1.00 +met")
        self.assertRegex(done.stdout, r"upload +krpc to thrift, MiB/s +1.10 +1.25 +MISSED")
        self.assertEqual(
            json.loads((self.cwd / "out.json").read_text()),
            {"upload": {"krpc": {"mib_per_s": 1100, "p99_us": 7}, "thrift": {"mib_per_s": 1000, "p99_us": 5}}},
        )
        self.assert_server_ended()

    def test_a_peer_built_elsewhere_joins_the_run_and_the_chart(self):
        self.program("krpc", call="""echo '{"mib_per_s": 250}'""")
        self.program(
            "other", call="""for last; do :; done; echo '{"mib_per_s":' $last }""", setups="echo 400; echo 500"
        )
        done = self.run_upload("--peer=a<b=build/tests/bench/krpc-bench-other", "--chart=out.svg")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(json.loads((self.cwd / "out.json").read_text())["upload"]["a<b"], {"mib_per_s": 500})
        chart = ElementTree.parse(self.cwd / "out.svg")
        widths = {bar.findtext("{*}title"): float(bar.get("width")) for bar in chart.iterfind(".//{*}rect[{*}title]")}
        self.assertEqual(
            {name: width / widths["thrift"] for name, width in widths.items()}, {"krpc": 0.25, "thrift": 1, "a<b": 0.5}
        )

    def test_a_peer_is_left_out_of_what_it_cannot_run(self):
        self.program("krpc", call="""echo '{"mib_per_s": 250}'""")
        self.program("other", call="exit 1", setups="true")
        done = self.run_upload("--peer=other=build/tests/bench/krpc-bench-other", "--quick", "--sweep=in-flight=3")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(
            list(json.loads((self.cwd / "out.json").read_text())["upload@in-flight=3"]), ["krpc", "thrift"]
        )

    def test_a_failed_client_fails_the_run_and_keeps_the_old_json(self):
        self.program("krpc", call="exit 3")
        (self.cwd / "out.json").write_text("old")
        done = self.run_upload()
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "krpc-bench-krpc .*the client ended with status 3")
        self.assertEqual((self.cwd / "out.json").read_text(), "old")
        self.assert_server_ended()

    def test_a_server_that_does_not_start_fails_the_run(self):
        self.program("krpc", call="true", serve="exit 1")
        done = self.run_upload()
        self.assertEqual(done.returncode, 1)
        self.assertIn("did not announce a port", done.stderr)

    def test_mistakes_are_named_before_anything_runs(self):
        self.program("krpc", call="true")
        for flags, cause in (
            (["--only=bluk"], "'bluk' is not one of calls, latency"),
            (["--systems=grpc"], "krpc-bench-grpc is missing"),
            (["--systems=thrift", "--only=pipelined_64"], "none of these systems"),
            (["--json=absent/out.json"], "cannot write absent/out.json"),
            (["--peer=other=absent"], "absent is not a program"),
            (["--peer=grpc=/bin/true"], "the name grpc is taken"),
            (["--sweep=size"], "'size' is not one of bytes, in-flight"),
            (["--sweep=bytes=1k"], "whole numbers from 16 to 33554432"),
            (["--sweep=bytes", "--only=jni"], "with workloads of calls"),
            (["--sweep=in-flight=1024"], "over 256 MiB in flight"),
            (["--rounds=0"], "--rounds must"),
            (["--seconds=nan"], "--seconds must"),
        ):
            with self.subTest(flags):
                done = self.run_upload(*flags)
                self.assertEqual(done.returncode, 2)
                self.assertIn(cause, done.stderr)
        self.assertFalse((self.cwd / "server.pid").exists())


if __name__ == "__main__":
    unittest.main()
