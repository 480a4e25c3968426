"""Named checks, the one table of their thresholds, and the one `decide`."""
