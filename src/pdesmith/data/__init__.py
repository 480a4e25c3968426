"""Files to and from xarray. `reading.read_records` is the way in for measured or simulated fields."""
