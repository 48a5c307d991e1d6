"""The engine runs any graph of stages on Dask, within a memory limit, and resumes it after an interruption.

Start at `runner`, which takes each node through `attempt`. A stage needs only `node`, `work` and `task`.
"""
