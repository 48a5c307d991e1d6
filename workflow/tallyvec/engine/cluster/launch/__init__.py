"""This package starts the cluster that `compute.cluster` asks for: local workers, or batch jobs.

dask-jobqueue writes, submits and cancels the jobs. Each module here adds what it does not do:

- `monitor` and `systems` ask the queue about the jobs, so that failed ones are reported and ended ones replaced.
- `watchdog` cancels the jobs when the driver is killed by a signal.
- `options`, `batch` and `scheduler` check the options, and set defaults that are safe on a shared machine.

Start at `launcher`.
"""
