"""The library that a task extends: its profile, which is data, and its folder."""

from pdesmith.development.libraries.library import Library
from pdesmith.development.libraries.profile import Profile, read_profile

__all__ = ["Library", "Profile", "read_profile"]
