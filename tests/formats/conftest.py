collect_ignore_glob = ["[0-9]*"]  # a saved library has tests of its own
