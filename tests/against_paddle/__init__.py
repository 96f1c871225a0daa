"""The comparison with real Paddle. See README.md."""
