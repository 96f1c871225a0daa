"""The table of Paddle functions, by family, and the tests that every entry shares."""
