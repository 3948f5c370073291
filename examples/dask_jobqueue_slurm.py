"""Runs both levels on Dask workers that Slurm starts. It needs the `dask` extra, and dask-jobqueue.

python examples/dask_jobqueue_slurm.py BIDS_DIR OUTPUT_DIR [participant-level options]

The workers must see this Python environment, and the folders, at the same paths. For derivatives, that includes the
raw dataset, which holds the ages and lesion masks: name it with --raw-dir if it is not found.
"""

import argparse
import sys

from dask_jobqueue import SLURMCluster

from bids_epiloc.cli.app import main

if __name__ == "__main__":
    data, output, *options = sys.argv[1:]
    both_levels = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    both_levels.add_argument("--raw-dir")
    raw_dir = both_levels.parse_known_args(options)[0].raw_dir
    # One thread a worker: each task takes a whole CPU. Add queue= and account= as your site needs.
    with SLURMCluster(cores=1, processes=1, memory="4GB", walltime="04:00:00") as cluster:
        cluster.adapt(maximum_jobs=50)
        code = main([data, output, "participant", "--scheduler", cluster.scheduler_address, *options])
    sys.exit(main([data, output, "group", *(["--raw-dir", raw_dir] if raw_dir else [])]) or code)
