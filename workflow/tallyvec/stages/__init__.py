"""Each module or package here is one stage of the pipeline. `api.pipeline` joins them into a graph."""
