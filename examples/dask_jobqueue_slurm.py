"""Runs both levels on Dask workers that Slurm starts. It needs the `dask` extra, and dask-jobqueue.

python examples/dask_jobqueue_slurm.py BIDS_DIR OUTPUT_DIR [participant-level options]

The workers must see this Python environment, and both folders, at the same paths.
"""

import sys

from dask_jobqueue import SLURMCluster

from bids_epiloc.cli.app import main

if __name__ == "__main__":
    data, output, *options = sys.argv[1:]
    # One thread a worker: each task takes a whole CPU. Add queue= and account= as your site needs.
    with SLURMCluster(cores=1, processes=1, memory="4GB", walltime="04:00:00") as cluster:
        cluster.adapt(maximum_jobs=50)
        code = main([data, output, "participant", "--scheduler", cluster.scheduler_address, *options])
    sys.exit(main([data, output, "group"]) or code)
