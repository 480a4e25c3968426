"""The built-in generators. Each turns a task into a `Draft`, as a model does, or refuses it by name."""
