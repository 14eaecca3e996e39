"""Seeded random programs of streams, events, graphs, threads and frees, against a plain model.

The model keeps, for each stream and event, the set of all launches that come before it. Every
launch is of one kernel and has a line of its own, so only the order of work can tell them apart.
FL_SEEDS=N runs more programs.
"""
import itertools
import os
import random
import re
import sys

import harness
import marks

SEEDS = range(int(os.environ.get("FL_SEEDS", 12)))
STEPS = 60
HEAD = """import gpu, os
from concurrent.futures import ThreadPoolExecutor
from gpu import LEGACY, MIB, PER_THREAD, WILD, Graph, Kernel, call, make, new_stream
gpu.use_device(0)
read, streams, threads, blocks, graphs = Kernel("read_at"), {"legacy": LEGACY}, {}, {}, {}
events = [make("cuEventCreate", 0) for _ in range(3)]
valid = gpu.allocate(MIB)
def use(block, stream):  # is given the block, and reads elsewhere
    read(blocks[block] + offset, valid - blocks[block] - offset, stream=stream)
def fill(block, stream):
    call("cuMemsetD8Async", blocks[block], 1, MIB, stream)
def then(stream):  # so that the next launch is not its stream's first since another's
    read(valid, 0, stream=stream)
    return stream
def new_thread():
    return ThreadPoolExecutor(1, initializer=gpu.use_device, initargs=[0])
def on(name, action):
    if name in threads:
        return threads[name].submit(action, PER_THREAD).result()
    return action(streams[name])
def capture(action, event):
    graph = Graph()
    with graph.capture() as stream:
        action(stream)
        if event is not None:
            call("cuEventRecordWithFlags", events[event], stream, 1)
    return graph.executable
"""
KINDS = {"blocking": ["b1", "b2"], "apart": ["s1", "s2"], "thread": ["t1", "t2"]}
TAKES_TURNS = KINDS["blocking"] + KINDS["thread"]
NAMES = ["legacy", *TAKES_TURNS, *KINDS["apart"]]


class Program:
    """Launches are known by their lines. `fault_at` is the step from which one is to fault."""

    def __init__(self, seed, fault_at=None, races=False, writes=None):
        self.random, self.lines = random.Random(seed), HEAD.splitlines()
        self.before = {name: set() for name in NAMES}
        self.old_blocking = set()  # the work of destroyed streams that took turns
        self.events, self.blocks, self.graphs = {}, {}, {}
        self.launches, self.finished, self.unfinished_at = set(), set(), {}
        self.races, self.racing_frees, self.culprit = races, set(), None
        # With writes "ordered", each gets the waits that it needs. With "one racing", the first
        # conflict after a third of the steps does not, and the program ends there.
        self.writes, self.filled, self.missing_wait = writes, set(), None
        self.replays = {}  # the work up to each graph's latest launch, which its next one follows
        # A graph's event may stand for less than the whole graph. It rules out races, no more.
        self.graph_events = fault_at is None
        # The layer takes no sample of a block's last byte, which a racing free would make fault.
        self.add(f"offset = {'MIB - 1' if races and not writes else 0}")
        for name in NAMES[1:]:
            self.create(name)
        self.loop = self.add("pass")
        self.allocate()
        steps = 5 * [self.launch] + 3 * [self.record, self.follow, self.free] + 2 * [
            self.replay, self.allocate, self.wait_for_stream, self.wait_for_event] + [
            self.capture, self.replace_stream] + (3 * [self.fill] if writes else [])
        for step in range(STEPS):
            self.may_race = writes == "one racing" and step > STEPS // 3
            if self.missing_wait:
                break
            if step == fault_at:
                self.culprit = self.plant(alone=seed % 3 == 0)
            self.random.choice(steps if step % 25 < 24 else [self.wait_for_all])()
        self.wait_for_all()

    def add(self, line):
        self.lines.append(line)
        self.unfinished_at[len(self.lines)] = self.launches - self.finished
        return len(self.lines)

    def rehearse(self):
        """Runs the steps six times with waits, so that the layer knows their call sites. The real
        run is killed in place of its last wait."""
        self.lines[self.loop - 1] = "for rehearsal in 6 * [True] + [False]:"
        self.lines[-1] = "rehearsal or os.kill(os.getpid(), 9)"
        for number, line in enumerate(self.lines[self.loop:], self.loop):
            line = re.sub(r"^(on.*(use|fill)\(\d+), s", r"\1, then(s)", line)
            self.lines[number] = f"    {line}; rehearsal and gpu.synchronize()"

    def pick(self, items):
        return self.random.choice(sorted(items))

    def waited_for_by(self, name):
        """What the next command of a stream comes after."""
        others = TAKES_TURNS if name == "legacy" else ["legacy"] if name in TAKES_TURNS else []
        return self.before[name].union(*(self.before[other] for other in others),
                                       self.old_blocking if name == "legacy" else ())

    def create(self, name):
        self.add(f"threads['{name}'] = new_thread()" if name in KINDS["thread"] else
                 f"streams['{name}'] = new_stream({name in TAKES_TURNS})")

    def replace_stream(self):
        """The new stream or thread tends to get the handle of the old one."""
        name = self.pick(NAMES[1:])
        if self.races or self.writes:
            return
        self.add(f"threads['{name}'].shutdown()" if name in KINDS["thread"] else
                 f"call('cuStreamDestroy_v2', streams['{name}'])")
        if name in TAKES_TURNS:
            self.old_blocking |= self.before[name]
        self.before[name] = set()
        self.create(name)

    def allocate(self):
        block = len(self.lines)
        self.add(f"blocks[{block}] = make('cuMemAllocAsync', MIB, streams['s1'])")
        self.blocks[block] = set()

    def conflicts(self, name, block, writes):
        uses = self.blocks.get(block, set())
        return (uses if writes else uses & self.filled) - self.finished - self.waited_for_by(name)

    def submit(self, name, action, block=None, writes=False):
        for other in NAMES if not self.may_race else []:
            if self.conflicts(name, block, writes) & self.before[other]:
                self.record(other, 0)
                self.follow(name, 0)
        line = self.add(f"on('{name}', lambda s: {action})")
        if self.conflicts(name, block, writes):
            self.missing_wait = line, self.conflicts(name, block, writes)
        self.before[name] = self.waited_for_by(name) | {line}
        self.launches.add(line)
        self.blocks.get(block, set()).add(line)
        return line

    def launch(self):
        block = self.pick(self.blocks)
        self.submit(self.pick(NAMES), f"use({block}, s)", block)

    def fill(self):
        block = self.pick(self.blocks)
        self.filled.add(self.submit(self.pick(NAMES), f"fill({block}, s)", block, writes=True))

    def plant(self, alone):
        """To be `alone`, it comes after a wait for each stream and before a wait for its own."""
        name, action = self.pick(NAMES), "read(0, WILD, stream=s)"
        for other in NAMES if alone else []:
            self.wait_for_stream(other)
        if not self.random.randrange(3):
            self.add(f"wild = capture(lambda s: {action}, None)")
            action = "call('cuGraphLaunch', wild, s)"
        line = self.submit(name, action)
        if alone:
            self.wait_for_stream(name)
        return line

    def capture(self):
        block = self.pick(self.blocks)
        event = self.random.choice([None, 0, 1, 2]) if self.graph_events else None
        self.add(f"graphs[{block}] = capture(lambda s: use({block}, s), {event})")
        self.graphs[block] = event
        self.replays[block] = set()

    def replay(self):
        if self.graphs:
            name, block = self.pick(NAMES), self.pick(self.graphs)
            if self.races:
                self.before[name] = self.before[name] | self.replays[block]
            self.submit(name, f"call('cuGraphLaunch', graphs[{block}], s)", block)
            self.replays[block] = self.before[name]
            if self.graphs[block] is not None:
                self.events[self.graphs[block]] = self.before[name]

    def record(self, name=None, event=None):
        if not name:
            name, event = self.pick(NAMES), self.random.randrange(3)
        self.add(f"on('{name}', lambda s: call('cuEventRecord', events[{event}], s))")
        self.events[event] = self.before[name] = self.waited_for_by(name)

    def follow(self, name=None, event=None):
        """Whether that takes a turn with the legacy stream is the driver's choice."""
        if not name:
            name = self.pick(KINDS["apart"] if self.races else NAMES)
            event = self.random.randrange(3)
        self.add(f"on('{name}', lambda s: call('cuStreamWaitEvent', s, events[{event}], 0))")
        self.before[name] = self.before[name] | self.events.get(event, set())

    def wait_for_stream(self, name=None):
        name = name or self.pick(NAMES)
        self.add(f"on('{name}', lambda s: call('cuStreamSynchronize', s))")
        self.finished |= self.waited_for_by(name) if name == "legacy" else self.before[name]

    def wait_for_event(self):
        event = self.random.randrange(3)
        self.add(f"call('cuEventSynchronize', events[{event}])")
        self.finished |= self.events.get(event, set())

    def wait_for_all(self):
        self.add("gpu.synchronize()")
        self.finished |= self.launches

    def free(self):
        """One block stays, so that there always is one to use."""
        name, block = self.pick(NAMES), self.pick(self.blocks)
        racing = self.blocks[block] - self.finished - self.waited_for_by(name)
        # The simulated free runs its stream's work, so that any later call might meet the fault.
        if len(self.blocks) == 1 or (racing and (self.writes or not self.races)) or self.culprit:
            return
        line = self.add(f"on('{name}', lambda s: call('cuMemFreeAsync', blocks[{block}], s))")
        if racing:
            self.racing_frees.add(line)
        del self.blocks[block]
        self.graphs.pop(block, None)


class RandomPrograms(marks.Case):
    def run_program(self, program, **variables):
        self.script = self.folder / "program.py"
        self.script.write_text("\n".join(program.lines) + "\n")
        return self.layered(sys.executable, "-BS", self.script, PYTHONPATH=marks.PROGRAMS,
                            **variables)

    def line(self, stack):
        """The step of the program that made a call."""
        return next(frame["line"] for frame in stack if frame["file"] == str(self.script) and
                    frame["line"] > len(HEAD.splitlines()))

    def test_the_suspects_are_the_unfinished_launches_and_only_the_culprit_is_certain(self):
        certain = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                program = Program(seed, fault_at=STEPS - 1 - seed % 30)
                run = self.run_program(program, FAULTLINE_EXACT="on", SIM_CUDA_WARP_ENDS=1)
                fault = self.only(run.events("fault"), "fault")
                suspects = [self.line(launch["launched_at"]) for launch in marks.candidates(fault)]
                noticed = self.line(fault["noticed_at"])
                self.assertCountEqual(suspects, program.unfinished_at[noticed])
                self.assertIn(program.culprit, suspects)
                self.assertEqual(run.findings, [])
                if fault["kernel"] and fault["kernel"]["certainty"] == "exact":
                    self.assertEqual(suspects, [program.culprit])
                    certain += 1
        self.assertTrue(certain, "no program has put a certain answer to the test")

    def test_a_whole_dump_never_rules_the_culprit_out(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                program = Program(seed, fault_at=STEPS - 1 - seed % 30)
                fault = self.only(self.run_program(program, FAULTLINE_EXACT="on").events("fault"))
                suspects = [self.line(launch["launched_at"]) for launch in marks.candidates(fault)]
                self.assertIn(program.culprit, suspects)
                self.assertTrue(fault["kernel"]["certainty"] == "likely" or len(suspects) == 1)

    def test_a_correct_program_gets_no_finding(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                for writes in None, "ordered":
                    self.assertQuiet(self.run_program(Program(seed, writes=writes),
                                                      FAULTLINE_RACES="on"))

    def test_the_one_access_that_nothing_orders_is_a_missing_wait(self):
        races = 0
        for seed, rehearsed in itertools.product(SEEDS, [False, True]):
            with self.subTest(seed=seed, rehearsed=rehearsed):
                program = Program(seed, races=True, writes="one racing")
                if rehearsed:
                    program.rehearse()
                found = self.run_program(program, FAULTLINE_RACES="on").events("finding")
                self.assertEqual(bool(found), bool(program.missing_wait))
                for race in found:
                    line, earlier = program.missing_wait
                    self.assertEqual((race["finding"], self.line(race["at"]), len(found)),
                                     ("missing-wait", line, 1))
                    self.assertIn(self.line(race["kernel"]["launched_at"]), earlier)
                    races += 1
        self.assertTrue(races, "no program had a race")

    def test_exactly_the_frees_that_nothing_orders_are_races(self):
        races = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                program = Program(seed, races=True)
                self.run_program(program, FAULTLINE_RACES="on")
                found = {self.line(race["at"]) for race in self.last().events("finding")}
                self.assertEqual(found, program.racing_frees)
                races += len(found)
        self.assertTrue(races, "no program had a race")


harness.main()
