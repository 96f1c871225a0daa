"""`paddle.distributed.fleet`: the answers for one process. All else is out of scope."""

from oarlock._out_of_scope import stand_ins as _stand_ins
from oarlock.distributed import get_rank as worker_index
from oarlock.distributed import get_world_size as worker_num

__all__ = ["is_first_worker", "worker_index", "worker_num"]


def is_first_worker() -> bool:
    return worker_index() == 0


__getattr__ = _stand_ins(__name__)
