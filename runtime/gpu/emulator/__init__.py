"""A GPU on the host's processor, for tests. It interprets the PTX that a real one would get."""
