"""The HTML page of a run. Each job has a module here whose ``page(result)`` returns a `Page`."""
