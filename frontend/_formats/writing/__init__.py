"""From a Program to Paddle's ops. `writer.py` is the way in."""
