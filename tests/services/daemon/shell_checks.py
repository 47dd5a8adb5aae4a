"""Tests of `krpc-cluster sql`, for a class with a running cluster that admits three queries at once."""

import itertools
import os
import signal
import stat
import termios
from pathlib import Path

from terminal import BACKSPACE, CTRL_A, CTRL_C, CTRL_D, CTRL_R, LEFT, PROMPT, UP, Terminal

EXAMPLES = Path(__file__).resolve().parents[3] / "docs/examples/cluster"
DIGITS = "CREATE TABLE IF NOT EXISTS digits AS SELECT * FROM (VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)) AS v (d)"


def numbers(places):
    """A query for the column n, with each number below 10 ** places."""
    value = " + ".join(f"CAST(t{i}.d AS BIGINT) * {10**i}" for i in range(places))
    return f"SELECT {value} AS n FROM " + ", ".join(f"digits t{i}" for i in range(places))


ENDLESS_ROWS = numbers(12)
ENDLESS_SILENCE = f"SELECT max(n % 7) FROM ({ENDLESS_ROWS}) AS t"


class ShellChecks:
    def shell(self, **options):
        terminal = Terminal(self, "--dir", self.dir, **options)
        terminal.expect(PROMPT)
        return terminal

    def leave(self, terminal, keys=CTRL_D):
        terminal.type(keys)
        self.assertEqual(terminal.wait(), 0)

    def blocked_client(self):
        """Its query runs, and waits for the test to read more."""
        client = self.launch("krpc-cluster", "sql", "--dir", self.dir, "--csv", "-e", ENDLESS_ROWS)
        self.addCleanup(client.kill)
        self.assertEqual(client.stdout.readline(), "n\n")
        self.assertRegex(client.stdout.readline(), r"^\d+$")
        return client

    def end(self, client, by):
        client.send_signal(by)
        self.assertEqual(client.wait(60), -by)

    def test_the_shell_edits_lines_and_goes_on_after_an_error(self):
        shell = self.shell()
        self.assertIn("error: line 1, column 6: syntax error", shell.answer("SHOW TABELS;\n"))
        shown = shell.answer(f"'日本語{BACKSPACE}' AS größe, 7 AS number;{CTRL_A}SELECT\t\n")
        self.assertIn("| größe | number |\n+-------+--------+\n| 日本  |      7 |\n", shown)
        self.assertRegex(shown, r"\(1 row, \d+\.\d{3} s\)")

        shell.type("CREATE DATABASE\n")
        shell.expect("   -> $")
        shell.type("never")
        shell.expect("never")
        shell.answer(CTRL_C)
        self.assertIn("| default ", shell.answer(f"SHOW DATABASE;{LEFT}S\n"))
        self.assertIn("EXPLAIN", shell.answer("help\n"))
        shell.type("CREATE DATABASE never\n")
        shell.expect("   -> $")
        self.leave(shell)
        shell.expect("was not run")
        self.assertTrue(termios.tcgetattr(shell.keyboard)[3] & termios.ECHO)
        self.assertNotIn("never", self.rows("SHOW DATABASES"))

    def test_history_is_private_bounded_shared_and_keeps_a_statement_whole(self):
        home = {"HOME": str(self.scratch / "home")}
        history = self.scratch / "home/.local/state/krpc/sql_history"
        first, second = self.shell(env=home), self.shell(env=home)
        first.type("SELECT 'é' || 'b' -- note\n")
        first.expect("   -> $")
        self.assertIn("| éb ", first.answer("AS x;\n"))
        second.answer("SHOW DATABASES;\n")
        self.leave(first)
        self.leave(second)
        self.assertEqual([stat.S_IMODE(path.stat().st_mode) for path in (history, history.parent)], [0o600, 0o700])

        header, *entries = history.read_text().splitlines()
        history.write_text("\n".join([header, *(f"old{i}" for i in range(2000)), *entries, ""]))
        third = self.shell(env={"XDG_STATE_HOME": str(history.parents[1])})
        third.type(f"{UP}{UP}\n")
        third.expect(r"\| éb .*[^$]*krpc> $")
        third.type(f"{CTRL_R}DATAB\n")
        third.expect(r"\| default [^$]*krpc> $")
        self.leave(third, "quit\n")
        self.assertEqual(len(history.read_text().splitlines()), 1 + 1000)

    def test_ctrl_c_cancels_a_statement_and_the_shell_goes_on(self):
        self.rows(DIGITS)
        shell = self.shell()
        for sql, sign in [(ENDLESS_SILENCE, r"s  running: \d+ of \d+ instances"), (ENDLESS_ROWS, r"\| +\d+ \|")]:
            shell.type(f"{sql}; CREATE DATABASE never;\n")
            shell.expect(sign)
            shell.type(CTRL_C)
            shell.expect("error: .*cancelled")
            shell.expect(PROMPT)
        shell.type(UP)
        shell.expect("never;")
        shell.answer(CTRL_C)

        coordinator = self.of_role("coordinator")[0]["pid"]
        shell.type(f"{ENDLESS_SILENCE};\n")
        shell.expect("running: ")
        os.kill(coordinator, signal.SIGSTOP)
        try:
            shell.type(CTRL_C)
            shell.expect("Ctrl-C again")
            self.assertIn("may or may not have run: stopped waiting", shell.answer(CTRL_C))
        finally:
            os.kill(coordinator, signal.SIGCONT)
        self.assertNotIn("never", shell.answer("SHOW DATABASES;\n"))
        self.leave(shell)

    def test_a_client_that_dies_gives_up_its_place_and_a_slow_one_keeps_it(self):
        self.rows(DIGITS)
        suspended, blocked, killed = (self.blocked_client() for _ in range(3))
        suspended.send_signal(signal.SIGSTOP)

        def queued(sql):
            terminal = Terminal(self, "--dir", self.dir, "-e", sql)
            terminal.expect(r"s  queued: \w")
            return terminal

        # Each would hold the place for ever, if it outlived its client.
        dead_in_queue, interrupted, fetching = (queued(ENDLESS_SILENCE) for _ in range(3))
        last = queued("SELECT count(*) FROM digits")
        self.end(dead_in_queue.process, signal.SIGKILL)
        interrupted.type(CTRL_C)
        self.assertEqual(interrupted.wait(), -signal.SIGINT)
        interrupted.expect("krpc-cluster: .*cancelled")
        self.end(killed, signal.SIGKILL)
        fetching.expect("running: ")
        last.expect(r"\r([6-9]|\d\d+)\.\d s  queued")  # By now the slow ones have been silent for longer than a lease.
        self.end(fetching.process, signal.SIGKILL)
        last.expect(r"\| +10 \|")
        self.assertEqual(last.wait(), 0)

        suspended.send_signal(signal.SIGCONT)
        for client in (suspended, blocked):
            many = 200_000  # More than a client and its pipe hold.
            self.assertEqual(len(set(itertools.islice(client.stdout, many))), many)
            client.send_signal(signal.SIGINT)
            result = self.finish(client)
            self.assertEqual(result.returncode, -signal.SIGINT)
            self.assertIn("cancelled", result.stderr)

    def test_a_reader_that_leaves_ends_the_client_quietly(self):
        self.rows(DIGITS)
        client = self.blocked_client()
        client.stdout.close()
        self.assertEqual((client.wait(60), client.stderr.read()), (-signal.SIGPIPE, ""))
        with open("/dev/full", "w") as full:
            self.fails(self.cluster("sql", "--csv", "-e", ENDLESS_ROWS, stdout=full), "No space left on device")

    def test_the_sample_of_dev_cluster_can_be_loaded_twice(self):
        for _ in range(2):
            self.succeeds(self.cluster("sql", "-f", EXAMPLES / "sample.sql"))
        _, *regions = [row.split(",") for row in self.rows((EXAMPLES / "query.sql").read_text())]
        self.assertEqual([name for name, _, _ in regions[:2]], ["Asia", "Americas"])
        self.assertEqual(sum(int(orders) for _, orders, _ in regions), 10**6)
        cents = sum(int(revenue.replace(".", "")) for _, _, revenue in regions)
        self.assertEqual(cents, sum(order * 97 % 49999 + 100 for order in range(10**6)))

    def test_plans_profiles_and_nulls(self):
        self.rows(DIGITS)
        query = "SELECT nullif(min(d), 0) AS a, '' AS b FROM digits"
        result = self.cluster("sql", "--csv", "--profile", "-e", query)
        self.assertEqual(self.succeeds(result), 'a,b\n,""\n')
        self.assertRegex(result.stderr, r"\| +fragment ")
        self.assertRegex(
            self.succeeds(self.cluster("sql", "-e", f"{query}; profile")), r"(?s)\| NULL \|.*\| +fragment "
        )
        self.fails(self.cluster("sql", "-e", "profile"), "no query has finished")
        plan = self.succeeds(self.cluster("sql", "-e", f"explain {query}"))
        self.assertIn("digits", plan)
        self.assertNotRegex(plan, r"(?m)^\+--")
