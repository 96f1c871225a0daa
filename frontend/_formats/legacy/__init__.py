"""From a `.pdmodel` of Paddle 1 or 2 to a Program, mostly by the rows of `reading/`."""
