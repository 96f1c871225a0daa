"""The parts of the `fuse` pass: what is stored, a kernel for each, and their merging."""
