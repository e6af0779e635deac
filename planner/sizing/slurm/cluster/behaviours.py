"""Every way in which the measured releases of Slurm differ. No rule names a release: it names one of these.

Each row has a cell for each of RELEASES, so a release that is added there stops this module from loading until
every row says what it does.
"""

from planner.sizing.slurm.request.job import RELEASES, Release

Behaviour = frozenset[Release]  # the releases that have it


def row(*cells: bool) -> Behaviour:
    return frozenset(release for release, has in zip(RELEASES, cells, strict=True) if has)


Y, N = True, False

# fmt: off
#                                        22.05 24.11 26.05
# What sbatch refuses or fills in.
REFUSES_GRES_WITH_GPUS_PER_NODE =        row(N, N, Y)
REFUSES_EXCLUSIVE_WITH_OVERSUBSCRIBE =   row(N, Y, Y)
REFUSES_CPUS_PER_GPU_ALONE =             row(N, Y, Y)
REFUSES_UNEVEN_SEGMENTS =                row(N, N, Y)  # even with no block topology
SBATCH_COUNTS_TASKS =                    row(Y, N, N)  # from the nodes and the tasks per node
SBATCH_COUNTS_NODES =                    row(N, Y, Y)  # from the tasks and the tasks per node
LONG_NODELIST_IS_A_CHOICE =              row(N, Y, Y)  # otherwise the job needs every node on the list

# What the controller makes of the request.
CPUS_FOLLOW_DERIVED_TASKS =              row(N, N, Y)
CPUS_PER_GPU_COUNT_IN_TOTAL =            row(N, Y, Y)
TASKS_PER_NODE_ARE_EXACT =               row(N, N, Y)  # every node runs that many, and --gpus adds no node
EXCLUSIVE_CLINGS =                       row(Y, N, N)  # to a job that was so much as tried in such a partition
ACCESS_LISTS_COVER_CHILD_ACCOUNTS =      row(N, Y, Y)
TESTS_ONE_PARTITION_LIKE_SEVERAL =       row(N, Y, Y)  # its nodes despite its limits, but not if it is down
SKIPS_NODES_OF_TOO_SMALL_PARTITIONS =    row(N, N, Y)  # even so
ACCOUNT_REASON_IS_A_SENTENCE =           row(Y, N, N)
COUNTS_ONE_NODE_AGAINST_MIN_NODES =      row(N, N, Y)  # of a job without --nodes
TASKS_COUNT_ONE_NODE =                   row(N, Y, Y)  # likewise, if it counts its tasks or GPUs
REQUEST_COUNTS_DEFAULT_GPU_MEMORY =      row(N, N, Y)  # DefMemPerGPU, against the limits that sbatch checks
GROUPS_ALWAYS_ENFORCED =                 row(Y, N, N)  # AllowGroups refuses whatever EnforcePartLimits says

# How nodes are chosen.
OFFERS_WHOLE_TASKS =                     row(N, Y, Y)  # a node offers only the CPUs that whole tasks would use
TASKS_STAY_WITH_GPUS =                   row(N, Y, Y)
TASKS_ALWAYS_CAP_NODES =                 row(Y, N, N)
SECOND_CHOICE_IS_REGULAR =               row(Y, N, N)
ONE_NODE_SHORTCUT =                      row(N, N, Y)  # it looks no further than the first node that could do
HAS_BLOCK_TOPOLOGY =                     row(N, Y, Y)
QUEUES_UNPLACEABLE_JOBS =                row(N, N, Y)  # whose --gpus fit nowhere, or with one task but more a node
LOSES_A_CPU_TO_MEMORY_PER_CPU =          row(Y, N, N)  # where whole tasks of a GPU job end mid-core
ONE_THREAD_MAY_STALL_TASK_GPUS =         row(N, Y, N)
SWITCHES_COUNT_CPUS =                    row(N, Y, Y)  # otherwise a switch is chosen by its number of nodes alone
SEGMENTS_MAY_SPAN_BLOCKS =               row(N, N, Y)
SEGMENTS_TAKE_A_NODELIST =               row(N, N, Y)
IGNORES_SEGMENT_OVER_JOB_SIZE =          row(N, N, Y)

# How tasks are dealt over the chosen nodes.
DEALS_THE_TASK_COUNT =                   row(N, Y, Y)  # otherwise it deals CPUs, and the tasks follow
DEALS_PAST_LIMITS =                      row(Y, N, N)  # every limit but the CPUs
WHOLE_NODES_COUNT_TASKS =                row(N, Y, N)
WHOLE_NODES_EVEN_OUT_GPUS =              row(N, N, Y)
# fmt: on

# Options that only some releases have, each with the first measured one that does.
OPTIONS_SINCE: dict[str, Release] = {
    **dict.fromkeys(("container-id", "extra", "oom-kill-step", "resv-ports", "segment", "stepmgr"), "24.11"),
    **dict.fromkeys(("tres-bind", "tres-per-task"), "24.11"),
    **dict.fromkeys(("consolidate-segments", "container-type", "mem-update", "resources", "spread-segments"), "26.05"),
}
