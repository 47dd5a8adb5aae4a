"""Streams between two processes. The first argument is krpc_exchange_peer; MemoryTest needs it without sanitizers."""

import re
import signal
import subprocess
import sys
import unittest

PEER = sys.argv.pop(1)
PATIENCE = 60


class PeerTest(unittest.TestCase):
    def start(self, *arguments):
        process = self.enterContext(subprocess.Popen([PEER, *map(str, arguments)], stdout=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)
        return process

    def start_stream(self, silence_ms, mebibytes, compression):
        receiver = self.start(silence_ms, "receive", 4)
        sender = self.start(silence_ms, "send", int(receiver.stdout.readline()), mebibytes, compression)
        self.assertEqual(receiver.stdout.readline(), "streaming\n")
        return sender, receiver

    def output_of(self, process, status):
        process.wait(PATIENCE)
        output = process.stdout.read()
        self.assertEqual(process.returncode, status, output)
        return output


class DeathTest(PeerTest):
    def test_a_stream_that_is_left_alone_is_whole(self):
        sender, receiver = self.start_stream(60_000, 16, "lz4")
        self.output_of(sender, 0)
        self.assertIn(f"{16 << 17} rows", self.output_of(receiver, 0))

    def test_each_end_fails_when_the_other_is_killed_or_frozen(self):
        survivors = []
        for fate in signal.SIGKILL, signal.SIGSTOP:
            for victim in 0, 1:
                ends = self.start_stream(5000, 1 << 20, "none")
                self.assertIsNone(ends[1 - victim].poll())
                ends[victim].send_signal(fate)
                survivors.append(ends[1 - victim])
        for survivor in survivors:
            self.assertIn("silence_timeout", self.output_of(survivor, 1))


class MemoryTest(PeerTest):
    def peaks(self, mebibytes, compression):
        outputs = [self.output_of(process, 0) for process in self.start_stream(60_000, mebibytes, compression)]
        rows, waits = map(int, re.search(r"(\d+) rows, (\d+) waits", outputs[1]).groups())
        self.assertEqual(rows, mebibytes << 17)
        self.assertGreater(waits, 0, "the consumer was not the slower end")
        return [int(re.search(r"VmHWM:\s*(\d+) kB", output)[1]) / 1024 for output in outputs]

    def test_a_sender_of_many_columns_to_many_destinations_keeps_to_its_buffer(self):
        before, peak = map(int, re.findall(r"(\d+) kB", self.output_of(self.start(60_000, "scatter"), 0)))
        print(f"2,000 columns to 256 destinations take {(peak - before) / 1024:.1f} MiB")
        self.assertLess(peak - before, 16 << 10)

    def test_peaks_stay_level_with_ten_times_the_data(self):
        for compression in "none", "lz4":
            peaks = zip(
                ("sender", "receiver"), self.peaks(100, compression), self.peaks(1000, compression), strict=True
            )
            for end, small, large in peaks:
                print(
                    f"compression {compression}: the {end} peaks at {small:.1f} MiB for 100 MiB, {large:.1f} for 1000"
                )
                with self.subTest(compression=compression, end=end):
                    # Each thread that has handled a batch may keep some memory in its allocator.
                    self.assertLess(large, small + 16)
                    self.assertLess(large, 80)


if __name__ == "__main__":
    unittest.main()
