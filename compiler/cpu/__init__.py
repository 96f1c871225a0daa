"""The CPU back end: schedules, loop passes and LLVM."""
