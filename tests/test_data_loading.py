"""Datasets, samplers and `DataLoader`."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from helpers import compiles

import oarlock as paddle
from oarlock import io


class Computed(io.Dataset):
    def __init__(self, count, sample=int):
        self.count, self.sample = count, sample

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.sample(index)


class Stream(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        return iter(range(7) if info is None else range(info.id, 7, info.num_workers))


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


def batches(dataset, **settings):
    return [batch.tolist() for batch in io.DataLoader(dataset, **settings)]


@pytest.mark.parametrize("workers", [0, 3])
def test_batches_come_in_order(workers):
    settings = {"batch_size": 2, "num_workers": workers}
    assert batches(Computed(5), **settings) == [[0, 1], [2, 3], [4]]
    assert batches(Computed(5), drop_last=True, **settings) == [[0, 1], [2, 3]]
    assert batches(Computed(0), **settings) == []
    assert batches(Computed(5), batch_sampler=[[4], [1, 1]], num_workers=workers) == [[4], [1, 1]]
    assert batches(Computed(2, np.array), batch_size=None, num_workers=workers) == [0, 1]


def test_workers_take_turns_on_a_stream():
    assert batches(Stream(), batch_size=3, drop_last=True) == [[0, 1, 2], [3, 4, 5]]
    assert batches(Stream(), batch_size=2, num_workers=2) == [[0, 2], [1, 3], [4, 6], [5]]
    assert list(io.ChainDataset([Stream(), Stream()])) == [*range(7)] * 2


@pytest.mark.parametrize("workers", [0, 1])
def test_fields_are_collated(workers):
    rows = paddle.to_tensor([[1, 2], [3, 4]], "bfloat16")
    dataset = Computed(2, lambda k: {"row": rows[k], "rest": (k / 2, f"name{k}")})
    (batch,) = io.DataLoader(dataset, batch_size=2, num_workers=workers)
    assert (batch["row"].dtype, batch["row"].tolist()) == (paddle.bfloat16, rows.tolist())
    half, names = batch["rest"]
    assert (half.dtype, half.tolist(), names) == (paddle.float64, [0, 0.5], ["name0", "name1"])


def test_workers_read_a_gpus_tensors_without_a_call_for_each_sample(gpu):
    rows = io.TensorDataset([paddle.to_tensor([[1, 2], [3, 4]], "int16")])
    dataset = io.Subset(io.ConcatDataset([rows, rows]), [3, 0])
    for workers in (0, 1):
        with compiles() as count:
            ((batch,),) = io.DataLoader(dataset, batch_size=2, num_workers=workers)
        assert (batch.place, batch.tolist(), count()) == (gpu, [[3, 4], [1, 2]], 0)


def test_ragged_samples_are_named():
    with pytest.raises(ValueError, match=r"cannot stack the shapes \[\[0\], \[1\]\]"):
        batches(Computed(2, np.ones), batch_size=2)


def test_a_program_is_fed_by_name(program):
    x = paddle.static.data("x", [-1], "int64")
    (feed,) = io.DataLoader(Computed(3), [x], return_list=False, batch_size=3)
    assert paddle.static.Executor().run(program, feed, [x])[0].tolist() == [0, 1, 2]


def test_large_tasks_and_batches_do_not_block_each_other():
    sizes = batches(range(400_000), batch_size=100_000, collate_fn=np.array, num_workers=1)
    assert list(map(len, sizes)) == [100_000] * 4


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_are_set_up_seeded_and_kept(persistent):
    def start(number):
        io.get_worker_info().dataset.tag = 10 + number

    dataset = Computed(2, lambda _: np.array([dataset.tag, os.getpid(), np.random.rand()]))
    loader = io.DataLoader(
        dataset, num_workers=2, worker_init_fn=start, persistent_workers=persistent
    )
    tags, pids, draws = np.concatenate([x.numpy() for _ in range(2) for x in loader]).T
    assert tags.tolist() == [10, 11, 10, 11]
    assert (len(set(pids)), len(set(draws))) == (2 if persistent else 4, 4)


def test_an_abandoned_epoch_ends_its_workers():
    loader = io.DataLoader(Computed(20), num_workers=2, persistent_workers=True)
    assert [next(iter(loader)).tolist() for _ in range(2)] == [[0], [0]]
    assert not multiprocessing.active_children()


def fail_with_a_local_class():
    raise type("Local", (Exception,), {})("lost")


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (lambda: {}["absent"], KeyError, r"(?s)absent.*In DataLoader worker 1.*<lambda>"),
        (fail_with_a_local_class, RuntimeError, "Local: lost"),
        (lambda: next(iter([])), RuntimeError, "StopIteration"),
        (lambda: os._exit(3), RuntimeError, "worker 1 died: status 3"),
        (lambda: signal.raise_signal(signal.SIGKILL), RuntimeError, "worker 1 died: signal 9"),
    ],
)
def test_a_workers_fault_is_reported(fault, kind, message):
    epoch = iter(io.DataLoader(Computed(4, lambda k: fault() if k == 1 else k), num_workers=2))
    assert next(epoch).tolist() == [0]
    with pytest.raises(kind, match=message):
        next(epoch)


def test_a_stuck_worker_times_out():
    with pytest.raises(RuntimeError, match="worker 0 gave no batch within"):
        batches(Computed(1, lambda _: threading.Event().wait()), num_workers=1, timeout=0.05)


def test_workers_end_with_a_parent_that_is_killed():
    """The output reaches its end only when all who share it are gone."""
    script = (
        "import signal, oarlock\n"
        "epoch = iter(oarlock.io.DataLoader(range(99), num_workers=2))\n"
        "next(epoch), signal.raise_signal(signal.SIGKILL)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (-signal.SIGKILL, b"")


def test_datasets_join_and_split():
    joined = io.ConcatDataset([Computed(2), Computed(0), Computed(3)])
    assert list(joined) == [0, 1, 0, 1, 2] and joined[-1] == 2
    pairs = io.TensorDataset([np.arange(2), np.arange(5, 7)])
    assert io.ComposeDataset([pairs, Computed(2)])[1] == (1, 6, 1)

    def split():
        paddle.seed(1)
        return [list(part) for part in io.random_split(Computed(10), [0.25, 0.25, 0.5])]

    assert split() == split() and list(map(len, split())) == [3, 2, 5]
    assert sorted(sum(split(), [])) == list(range(10)) != sum(split(), [])
    with pytest.raises(ValueError, match=r"cannot split 10 samples into \[3, 3\]"):
        io.random_split(Computed(10), [3, 3])


def test_samplers():
    np.random.seed(1)
    # The order that Paddle gives for this seed.
    assert batches(Computed(7), batch_size=3, shuffle=True) == [[6, 2, 1], [0, 4, 3], [5]]
    assert sorted(io.WeightedRandomSampler([0, 1, 0, 9], 2, replacement=False)) == [1, 3]
    assert sorted(io.SubsetRandomSampler([9, 5])) == [5, 9]
    assert list(io.RandomSampler(Computed(1), True, 3)) == [0, 0, 0]
    shares = [io.DistributedBatchSampler(Computed(5), 2, 2, rank) for rank in range(2)]
    assert list(map(list, shares)) == [[[0, 1], [4]], [[2, 3], [0]]] and len(shares[0]) == 2


@pytest.mark.parametrize(
    ("dataset", "settings"),
    [
        (Stream(), {"shuffle": True}),
        (Computed(1), {"batch_size": 0}),
        (Computed(1), {"batch_size": 2, "batch_sampler": [[0]]}),
        (Computed(1), {"num_workers": -1}),
    ],
)
def test_bad_settings_name_the_line(dataset, settings):
    with pytest.raises(ValueError, match=r"test_data_loading\.py:\d+: DataLoader"):
        io.DataLoader(dataset, **settings)
