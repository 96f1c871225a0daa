"""Static mode: calls are kept in a Program, which an Executor compiles whole."""
