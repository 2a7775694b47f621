"""A mount of a random tree equals the plain originals, whatever the order of access and the budgets."""
import random

import pytest

from harness import LONG
from trees import random_tree, read_at_random

BUDGETS = ["memory=64K,spill=0,index=none", "memory=256K,spill=4M,threads=1", "memory=1M,index_size=40K,threads=4", ""]


@pytest.mark.inflate
@pytest.mark.threads
@pytest.mark.parametrize("seed", range(200 if LONG else 4))
def test_random_trees_under_random_concurrent_reads(plainfs, seed):
    source, shown = random_tree(random.Random(seed), 24, 3 << 20)
    plainfs.write(source)
    for run in range(2):
        mount = plainfs.mount(BUDGETS[(seed + run) % len(BUDGETS)])
        assert read_at_random(mount.point, shown, (seed, run), 8, lambda rounds: rounds < 12) > 0
        assert mount.snapshot() == shown
        mount.unmount()
