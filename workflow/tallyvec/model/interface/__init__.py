"""The methods of `Model`, a topic a file. They document, and the modules of `model/` compute."""
